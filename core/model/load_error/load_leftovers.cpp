// Most of a log has nothing to do with keys. This looks in what no reader took for the remains of what does.

#include "core/model/load_error/load_log.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::loadlog {
namespace {

/// Whether the line stops partway into one of PyTorch's.
bool isCutLine(std::string_view line)
{
    // Fewer letters could also be the end of any other line.
    constexpr size_t fewestAfterPrefix = 9;
    for (const std::string_view start :
         {"Missing key(s) in state_dict:", "Unexpected key(s) in state_dict:", "size mismatch for"}) {
        for (size_t length = 1; length <= start.size(); ++length) {
            if (line.ends_with(start.substr(0, length)) && (length == line.size() || length >= fewestAfterPrefix)) {
                return true;
            }
        }
    }
    return false;
}

void refuseOmission(LoadLog& log, std::string_view line)
{
    static const Regex ellipsis(R"((?i)(?:^|[\s\[(<])(?:\.\.\.|(?:snip(?:ped)?|truncated|omitted|more lines)\b))");
    std::string_view rest = line;
    if ((seek(rest, ellipsis) && !contains(rest, "Error(s)")) || isCutLine(trimmed(line))) {
        log.refuse(line, "the message");
    }
}

/// Looks at the rest of the line before the gap, and at the next line.
void refuseOmissionAtStart(LoadLog& log, std::string_view gap)
{
    static const Regex twoLines(R"(([^\n]*)\s*([^\n]*))");
    const Match lines = *peek(gap, twoLines);
    refuseOmission(log, lines[1]);
    refuseOmission(log, lines[2]);
}

void refuseOmissionAtEnd(LoadLog& log, std::string_view gap)
{
    const size_t lastBreak = gap.rfind('\n');
    refuseOmission(log, gap.substr(lastBreak + 1));
    if (lastBreak != std::string_view::npos) {
        const std::string_view before = trimmed(gap.substr(0, lastBreak));
        refuseOmission(log, before.substr(before.rfind('\n') + 1));
    }
}

void checkForRemains(LoadLog& log, std::string_view gap)
{
    // With a number or a name where the loaders' source, which a traceback may show, has {}.
    static const Regex ofMismatch(
        fmt::format(R"({}(?:[^{{\s]|$)|(?:{}|{}|{}|{})(?:{}|[(\[]\s*\d)|{}(?:\w\s*)+{}|{}|{})",
                    loose("size mismatch for"), loose("a param with shape"), loose("shape in current model is"),
                    loose(": found shape"), loose("in the checkpoint and"), loose("torch"),
                    loose("ignore_init_mismatch:"), loose(", dst:"), loose("dst: ('"), loose("src: ('")));
    static const Regex ofList(fmt::format(R"re((?i)(?:{}|{})"\w|"\s*,\s*"[\w.\s]+"\s*\.(?:\s|$)|)re"
                                          R"((?:missing|unexpected|mismatch)[^\n]{{0,80}}[\[{{]['"][\w-]+\.\w)",
                                          loose("While copying the parameter named"), loose("in state_dict:")));
    if (std::string_view rest = gap; const auto remains = seek(rest, ofMismatch)) {
        log.refuse((*remains)[0], "the wrong shape");
    }
    if (const auto remains = seek(gap, ofList)) {
        log.doubt((*remains)[0], "seems to name keys and was not understood");
    }
}

} // namespace

void checkWhatIsLeft(LoadLog& log, std::vector<Understood> understood)
{
    std::ranges::sort(understood, {}, [](const Understood& each) { return each.place.data(); });
    understood.push_back({log.text().substr(log.text().size())});
    Understood previous{log.text().substr(0, 0)};
    for (const Understood& next : understood) {
        const std::string_view end = previous.place.substr(previous.place.size());
        if (end.data() < next.place.data()) {
            const std::string_view gap = between(end, next.place);
            checkForRemains(log, gap);
            if (previous.isOneOfMany) {
                refuseOmissionAtStart(log, gap);
            }
            if (next.isOneOfMany) {
                refuseOmissionAtEnd(log, gap);
            }
        }
        previous = next;
    }
}

} // namespace ckptscope::loadlog
