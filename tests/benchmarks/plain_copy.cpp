// The mark for an export: `plain_copy FROM TO [flush]` copies a file with two threads, by pread and pwrite.

#include <atomic>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

int main(int argc, char** argv)
{
    constexpr off_t chunk = off_t{1} << 21; // as large as a slab of an export
    const int from = argc < 3 ? -1 : open(argv[1], O_RDONLY);
    const int to = from < 0 ? -1 : open(argv[2], O_WRONLY | O_CREAT | O_EXCL, 0666);
    std::atomic<off_t> next = 0;
    std::atomic<bool> failed = to < 0;
    const auto copy = [&] {
        std::vector<char> buffer(chunk);
        for (ssize_t count = 1; count > 0 && !failed;) {
            const off_t offset = next.fetch_add(chunk);
            count = pread(from, buffer.data(), chunk, offset);
            if (count < 0 || pwrite(to, buffer.data(), count, offset) != count) {
                failed = true;
            }
        }
    };
    std::thread helper(copy);
    copy();
    helper.join();
    return failed || (argc > 3 && fsync(to) != 0) || close(to) != 0 ? 1 : 0;
}
