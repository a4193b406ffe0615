/* Helpers for the Cube core, which work out the parameters of its calls from how the fractals lie. */

// Steps: a fractal is 16 lines by a block of 32 bytes. These are how many fractals lie from one to the next
// group of lines, and to the next block.
struct Steps {
    int32_t line, block;
};

// LoadL1: rows from GM into fractals.
template <typename T>
__aicore__ inline void LoadL1(const LocalTensor<T> &dst, const GlobalTensor<T> &src, tl::Steps to,
                              int32_t rows, int32_t cols, int64_t pitch)
{
    constexpr int32_t c0 = 32 / sizeof(T);
    const int32_t batch = pitch <= 0 || pitch > 65535 ? 1 : to.line == 1 ? 16384 : 16;
    for (int32_t row = 0; row < rows && cols > 0; row += batch) {
        const Nd2NzParams params(1, tl::Least(batch, rows - row), cols, 0, batch == 1 ? cols : pitch,
                                 to.block * 16, 1, 0);
        DataCopy(dst[(row / 16 * 16 * to.line + row % 16) * c0], src[row * pitch], params);
    }
}

// FillL1: `rows` of so many blocks each.
template <typename T>
__aicore__ inline void FillL1(const LocalTensor<T> &dst, tl::Steps to, int32_t rows, int32_t blocks, T value)
{
    const int32_t batch = to.line == 1 ? rows : 16;
    for (int32_t row = 0; row < rows && blocks > 0; row += batch) {
        const int32_t length = tl::Least(batch, rows - row);
        InitConstValue(
            dst[row * to.line * (32 / sizeof(T))],
            InitConstValueParams<T>(blocks, length, blocks > 1 ? to.block * 16 - length : 0, value));
    }
}

// LoadFractals: `lines` by k into L0. Each call takes a run of fractals that are neighbours there.
template <bool turns, typename T>
__aicore__ inline void LoadFractals(const LocalTensor<T> &dst, tl::Steps to, const LocalTensor<T> &src,
                                    tl::Steps from, int32_t lines, int32_t k)
{
    constexpr int32_t fractal = 512 / sizeof(T);
    tl::Steps count = {tl::Groups(lines, 16), tl::Groups(k, 32 / sizeof(T))};
    if (to.block != 1)
        to = {to.block, to.line}, from = {from.block, from.line}, count = {count.block, count.line};
    for (int32_t i = 0; i < count.line && lines > 0 && k > 0; ++i)
        LoadData(dst[i * to.line * fractal], src[i * from.line * fractal],
                 LoadData2DParams(0, count.block, from.block, 0, 0, turns, 0));
}

// LoadL0: from rows that run along k.
template <typename T>
__aicore__ inline void LoadL0(const LocalTensor<T> &dst, tl::Steps to, const LocalTensor<T> &src,
                              tl::Steps from, int32_t lines, int32_t k)
{
    tl::LoadFractals<false>(dst, to, src, from, lines, k);
}

// LoadL0Turned: from columns of 16-bit elements that run along k.
template <typename T>
__aicore__ inline void LoadL0Turned(const LocalTensor<T> &dst, tl::Steps to, const LocalTensor<T> &src,
                                    tl::Steps from, int32_t lines, int32_t k)
{
    tl::LoadFractals<true>(dst, to, src, {from.block, from.line}, lines, k);
}

// LoadL0InSquares: from columns of 8- or 32-bit elements that run along k. These turn two fractals at a time.
template <typename T>
__aicore__ inline void LoadL0InSquares(const LocalTensor<T> &dst, tl::Steps to, const LocalTensor<T> &src,
                                       tl::Steps from, int32_t lines, int32_t k)
{
    constexpr int32_t c0 = 32 / sizeof(T), side = sizeof(T) == 1 ? 32 : 16, fractal = 16 * c0;
    for (int32_t line = 0; line < lines; line += side) {
        for (int32_t step = 0; step < k; step += side) {
            const LoadData2dTransposeParams square(0, 1, 0, 0, (sizeof(T) == 1 ? to.line : to.block) - 1);
            LoadDataWithTranspose(dst[(line / 16 * to.line + step / c0 * to.block) * fractal],
                                  src[(step / 16 * from.line + line / c0 * from.block) * fractal], square);
        }
    }
}

// Multiply: Mmad takes operands laid out for just its m, n and k, so part of a larger tile goes a fractal at
// a time. `isZz` is the layout of L0A. With an m of 1, Mmad reads A as one plain row, which is right
// only within a fractal.
template <bool isZz, typename Sum, typename A, typename B>
__aicore__ inline void Multiply(const LocalTensor<Sum> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
                                tl::Steps inC, tl::Steps inA, tl::Steps inB, int32_t m, int32_t n, int32_t k,
                                bool init)
{
    constexpr int32_t c0 = 32 / sizeof(A), fractal = 16 * c0;
    const int32_t height = tl::Groups(m, 16);
    const bool isWhole = m > 1 && inC.block == height && inB.block == tl::Groups(n, 16) &&
                         (isZz ? inA.line == tl::Groups(k, c0) : inA.block == height);
    const int32_t mPart = isWhole ? m : 16, nPart = isWhole ? n : 16, kPart = isWhole ? k : c0;
    for (int32_t row = 0; row < m; row += mPart) {
        for (int32_t col = 0; col < n; col += nPart) {
            for (int32_t step = 0; step < k; step += kPart) {
                PipeBarrier<PIPE_M>();
                Mmad(c[(row / 16 + col / 16 * inC.block) * 256],
                     a[(row / 16 * inA.line + step / c0 * inA.block) * fractal],
                     b[(col / 16 + step / c0 * inB.block) * fractal],
                     MmadParams(tl::Least(mPart, m - row), tl::Least(nPart, n - col),
                                tl::Least(kPart, k - step), 0, false, init && step == 0));
            }
        }
    }
}

// ClearL0C: the chip cannot fill L0C, but it can multiply zeros. They go to these free bytes of L0A and L0B.
__aicore__ inline void ClearL0C(const LocalTensor<float> &c, tl::Steps inC, int32_t m, int32_t n,
                                uint32_t freeInA, uint32_t freeInB)
{
    const LocalTensor<half> a(TPosition::A2, freeInA, 256), b(TPosition::B2, freeInB, 256);
    PipeBarrier<PIPE_ALL>();
    InitConstValue(a, InitConstValueParams<half>(1, 1, 0, half(0.0f)));
    InitConstValue(b, InitConstValueParams<half>(1, 1, 0, half(0.0f)));
    PipeBarrier<PIPE_ALL>();
    for (int32_t row = 0; row < m; row += 16)
        for (int32_t col = 0; col < n; col += 16)
            Mmad(c[(row / 16 + col / 16 * inC.block) * 256], a, b,
                 MmadParams(tl::Least(16, m - row), tl::Least(16, n - col), 16, 0, false, true));
    PipeBarrier<PIPE_ALL>();
}

// StoreL0C: sums into rows of GM. The tile in L0C is `height` rows high.
template <typename T, typename Sum>
__aicore__ inline void StoreL0C(const GlobalTensor<T> &dst, const LocalTensor<Sum> &src, int32_t rows,
                                int32_t cols, int64_t pitch, int32_t height, QuantMode_t rounding, bool relu)
{
    FixpipeParamsV220 params(cols, rows, height, rows > 1 ? pitch : cols, relu);
    params.quantPre = rounding;
    if (rows > 0 && cols > 0)
        Fixpipe(dst, src, params);
}

// ToUb: how Fixpipe writes rows into UB.
constexpr FixpipeConfig ToUb = {CO2Layout::ROW_MAJOR, true};

// SendL0C: sums into rows of the UB of one Vector core. The tile in L0C is `height` rows high.
template <typename T, typename Sum>
__aicore__ inline void SendL0C(const LocalTensor<T> &dst, const LocalTensor<Sum> &src, int32_t rows,
                               int32_t cols, int32_t pitch, int32_t height, QuantMode_t rounding,
                               int32_t vectorCore)
{
    FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> params(cols, rows, height, pitch);
    params.quantPre = rounding;
    params.subBlockId = vectorCore;
    if (rows > 0 && cols > 0)
        Fixpipe<T, Sum, tl::ToUb>(dst, src, params);
}
