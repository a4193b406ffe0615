// What the tests' kernels share.
#include "kernel_operator.h"

using namespace AscendC;

#define KERNEL extern "C" __global__ __aicore__ void

template <class T> GlobalTensor<T> global(T *address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

// Moves whole tensors in and out of UB, with a barrier on each side.
class Stage
{
  public:
    template <class T> LocalTensor<T> spare(int count)
    {
        return memory.Alloc<T>(count);
    }

    template <class T> LocalTensor<T> in(T *address, int count)
    {
        LocalTensor<T> staged = memory.Alloc<T>(count);
        DataCopy(staged, global(address), count);
        PipeBarrier<PIPE_ALL>();
        return staged;
    }

    template <class T> void out(T *address, const LocalTensor<T> &tensor)
    {
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(global(address), tensor, {1, tensor.GetLength(), 0, 0, 0});
        PipeBarrier<PIPE_ALL>();
    }

  private:
    LocalMemAllocator<Hardware::UB> memory;
};
