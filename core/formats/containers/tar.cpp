#include "core/formats/containers/tar.h"

#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <numeric>

namespace ckptscope {
namespace tar {
namespace {

constexpr int64_t blockBytes = 512;
constexpr int64_t longestRecords = 1 << 20;

std::string textOf(std::string_view field)
{
    return std::string(field.substr(0, field.find('\0')));
}

/// Octal, or from 8 GiB on in base 256. It is negative if it is neither.
int64_t numberOf(std::string_view field)
{
    if (field.starts_with(std::string_view("\x80\0\0\0\0", 5))) {
        return std::accumulate(field.begin() + 5, field.end(), int64_t{0},
                               [](int64_t sum, unsigned char digit) { return sum * 256 + digit; });
    }
    const std::string digits(trimmed(textOf(field)));
    int64_t number = 0;
    const char* end = digits.data() + digits.size();
    return std::from_chars(digits.data(), end, number, 8).ptr == end ? number : -1;
}

bool matchesItsChecksum(std::string header)
{
    const int64_t recorded = numberOf(std::string_view(header).substr(148, 8));
    header.replace(148, 8, 8, ' ');
    return recorded == std::accumulate(header.begin(), header.end(), int64_t{0},
                                       [](int64_t sum, unsigned char byte) { return sum + byte; });
}

/// Each is "LENGTH key=value" and a line break.
void addPaxRecords(std::string_view text, std::map<std::string, std::string>& records)
{
    while (!text.empty()) {
        const size_t space = text.find(' ');
        const size_t equals = text.find('=');
        const auto length = static_cast<size_t>(parseNatural(text.substr(0, space)).value_or(0));
        if (space > equals || length > text.size() || length < 2 || equals > length - 2) {
            throw damaged({}, "a pax header of the tar archive is malformed");
        }
        records[std::string(text.substr(space + 1, equals - space - 1))] = text.substr(equals + 1, length - equals - 2);
        text.remove_prefix(length);
    }
}

std::string nameIn(std::string_view header)
{
    const std::string folder = header[262] == '\0' ? textOf(header.substr(345, 155)) : ""; // GNU has times there
    return folder + (folder.empty() ? "" : "/") + textOf(header.substr(0, 100));
}

} // namespace
} // namespace tar

bool looksLikeTar(std::string_view head)
{
    return head.size() > 262 && head.substr(257, 5) == "ustar";
}

std::vector<ArchiveMember> tarMembers(const SourcePtr& archive)
{
    using namespace tar;
    std::vector<ArchiveMember> members;
    // What the headers so far say of the next member.
    std::map<std::string, std::string> records;
    for (int64_t at = 0, headers = 0;; ++headers) {
        if (archive->size() - at < blockBytes) {
            throw truncated(archive->name(), "the tar archive has no end mark");
        }
        const std::string header = archive->readString(at, blockBytes);
        if (header.find_first_not_of('\0') == std::string::npos) {
            return members;
        }
        const char type = header[156];
        const bool isAboutNext = contains("xgLK", {&type, 1});
        const int64_t size = records.contains("size") && !isAboutNext
                                 ? parseNatural(records["size"]).value_or(-1)
                                 : numberOf(std::string_view(header).substr(124, 12));
        if (!matchesItsChecksum(header) || size < 0) {
            throw damaged(archive->name(), fmt::format("the tar header at byte {} is broken", at));
        }
        if (headers > 3 * limits::archiveMembers) {
            throw overLimit(archive->name(), fmt::format("it has more than {} members", limits::archiveMembers));
        }
        if (type == 'S' || records.contains("GNU.sparse.major") || records.contains("GNU.sparse.size")) {
            throw Error(ErrorKind::Unsupported, archive->name(), "it holds a sparse file",
                        "Unpack it, and open what is inside");
        }
        const SourcePtr bytes = rangeSource(archive, at + blockBytes, size);
        if (type == 'x') {
            addPaxRecords(bytes->readAll(longestRecords), records);
        } else if (type == 'L') {
            records["path"] = textOf(bytes->readAll(longestRecords));
        } else if (!isAboutNext) {
            const std::string name = records.contains("path") ? records["path"] : nameIn(header);
            if (type != '5' && !name.ends_with('/')) {
                members.push_back({name, type == '0' || type == '\0' || type == '7' ? bytes : nullptr});
            }
            records.clear();
        }
        at += blockBytes + dividedUp(size, blockBytes) * blockBytes;
    }
}

} // namespace ckptscope
