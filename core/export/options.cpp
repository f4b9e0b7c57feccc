#include "core/export/options.h"

#include "core/export/writers/writer.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

namespace ckptscope {

std::optional<OutputFormat> impliedFormat(const std::filesystem::path& output)
{
    const std::string extension = lowerCase(output.extension().native());
    for (const OutputWriter& writer : outputWriters()) {
        if (std::ranges::count(writer.endings, extension) > 0) {
            return writer.format;
        }
    }
    return std::nullopt;
}

OutputFormat formatOf(const ExportOptions& options)
{
    if (const auto format = options.format ? options.format : impliedFormat(options.output)) {
        return *format;
    }
    throw Error(ErrorKind::BadArgument, options.output,
                fmt::format("the ending '{}' does not tell the format", options.output.extension().string()),
                Remedy::ChooseFormat);
}

std::string_view formatName(OutputFormat format)
{
    return writerOf(format).name;
}

int64_t parseByteSize(std::string_view text)
{
    static const std::map<std::string, double> units{{"", 1},         {"b", 1},       {"kb", 1e3},     {"mb", 1e6},
                                                     {"gb", 1e9},     {"tb", 1e12},   {"kib", 0x1p10}, {"mib", 0x1p20},
                                                     {"gib", 0x1p30}, {"tib", 0x1p40}};
    double amount = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
    const std::string unit = lowerCase(trimmed(text.substr(end - text.data())));

    const double bytes = units.contains(unit) ? amount * units.at(unit) : 0;
    if (bytes >= 1 && bytes < 1e18) {
        return static_cast<int64_t>(bytes);
    }
    throw Error(ErrorKind::BadArgument, {}, fmt::format("'{}' is not a size", text), "Write one like 5GB or 512MiB");
}

} // namespace ckptscope
