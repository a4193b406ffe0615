// The host's side of a launch: the ACL calls, files of raw bytes, and the comparison of results.
#pragma once

#include "acl/acl.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace host {

struct Format {
    const char *dtype;
    int bytes, exponentBits;
    double tolerance; // times the sum of the expected value's size and the mean size
};

constexpr Format floats[] = {{"float32", 4, 8, 2e-3},
                             {"float16", 2, 5, 1e-2},
                             {"bfloat16", 2, 8, 2e-2},
                             {"float8_e4m3fn", 1, 4, 0.13},
                             {"float8_e5m2", 1, 5, 0.25}};

inline double Decode(const Format &format, const uint8_t *element)
{
    uint32_t bits = 0;
    std::memcpy(&bits, element, format.bytes);
    const int width = 8 * format.bytes - 1, fractionBits = width - format.exponentBits;
    const uint32_t one = 1u << fractionBits, fraction = bits % one, top = (1u << format.exponentBits) - 1;
    const int exponent = bits / one & top, bias = top / 2;
    double size = std::ldexp(exponent ? one + fraction : 2 * fraction, exponent - bias - fractionBits);
    if (exponent == int(top) && (format.exponentBits != 4 || fraction == one - 1))
        size = fraction ? NAN : INFINITY;
    return bits >> width ? -size : size;
}

inline size_t CountMisses(const Format &format, const std::vector<uint8_t> &got, const std::vector<uint8_t> &wanted)
{
    double mean = 0;
    for (size_t at = 0; at + format.bytes <= wanted.size(); at += format.bytes) {
        const double value = Decode(format, &wanted[at]);
        mean += std::isfinite(value) ? std::fabs(value) * format.bytes / wanted.size() : 0;
    }
    size_t misses = 0;
    for (size_t at = 0; at + format.bytes <= wanted.size(); at += format.bytes) {
        const double a = Decode(format, &got[at]), b = Decode(format, &wanted[at]);
        const bool isNear = std::isfinite(b) && std::fabs(a - b) <= format.tolerance * (std::fabs(b) + mean);
        misses += !(isNear || a == b || (std::isnan(a) && std::isnan(b)));
    }
    return misses;
}

inline void Check(aclError status, const char *call)
{
    if (status == ACL_SUCCESS)
        return;
    std::fprintf(stderr, "%s failed with ACL error %d\n", call, int(status));
    std::exit(1);
}

class Device {
  public:
    explicit Device(const char *dataFolder) : folder(dataFolder)
    {
        Check(aclInit(nullptr), "aclInit");
        Check(aclrtSetDevice(0), "aclrtSetDevice");
        Check(aclrtCreateStream(&stream), "aclrtCreateStream");
    }

    ~Device()
    {
        for (void *memory : memories)
            aclrtFree(memory);
        aclrtDestroyStream(stream);
        aclrtResetDevice(0);
        aclFinalize();
    }

    uint8_t *Zeros(size_t bytes) { return Upload(std::vector<uint8_t>(bytes)); }
    uint8_t *Load(const char *file, size_t bytes) { return Upload(Read(file, bytes)); }
    void Wait() { Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream"); }

    void Compare(const char *file, const uint8_t *memory, size_t bytes, const std::string &dtype)
    {
        const std::vector<uint8_t> wanted = Read(file, bytes);
        std::vector<uint8_t> got(bytes);
        if (bytes)
            Check(aclrtMemcpy(got.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
        size_t misses = got != wanted;
        for (const Format &format : floats)
            misses = dtype == format.dtype ? CountMisses(format, got, wanted) : misses;
        std::printf("%s: %s\n", file, got == wanted ? "the same bits" : misses ? "DIFFERENT" : "within tolerance");
        hasFailed |= misses > 0;
    }

    int Verdict() const
    {
        std::puts(hasFailed ? "FAILED" : "passed");
        return hasFailed;
    }

    aclrtStream stream = nullptr;

  private:
    std::vector<uint8_t> Read(const char *file, size_t bytes) const
    {
        const std::string path = folder + "/" + file;
        std::vector<uint8_t> content(bytes);
        std::FILE *opened = std::fopen(path.c_str(), "rb");
        if (!opened || std::fread(content.data(), 1, bytes, opened) != bytes || std::fgetc(opened) != EOF) {
            std::fprintf(stderr, "%s is missing, or does not have %zu bytes\n", path.c_str(), bytes);
            std::exit(1);
        }
        std::fclose(opened);
        return content;
    }

    uint8_t *Upload(const std::vector<uint8_t> &content)
    {
        const size_t bytes = content.size();
        void *memory = nullptr;
        Check(aclrtMalloc(&memory, bytes ? bytes : 1, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        memories.push_back(memory);
        if (bytes)
            Check(aclrtMemcpy(memory, bytes, content.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
        return static_cast<uint8_t *>(memory);
    }

    std::string folder;
    std::vector<void *> memories;
    bool hasFailed = false;
};

} // namespace host
