// The mark for an average: `plain_read FILE...` reads the files with two threads, by pread.

#include <atomic>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

int main(int argc, char** argv)
{
    constexpr off_t chunk = off_t{1} << 20;
    std::atomic<bool> failed = false;
    for (int index = 1; index < argc; ++index) {
        const int file = open(argv[index], O_RDONLY);
        std::atomic<off_t> next = 0;
        const auto readChunks = [&] {
            std::vector<char> buffer(chunk);
            for (ssize_t count = 1; count > 0;) {
                count = pread(file, buffer.data(), chunk, next.fetch_add(chunk));
                failed = failed || count < 0;
            }
        };
        const std::jthread helper(readChunks);
        readChunks();
    }
    return failed ? 1 : 0;
}
