#include "core/model/load_error/log_text.h"

#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::loadlog {
namespace {

std::optional<Match> advance(std::string_view& rest, const Regex& regex, RE2::Anchor anchor)
{
    std::array<re2::StringPiece, std::tuple_size_v<Match>> pieces;
    if (!regex.Match({rest.data(), rest.size()}, 0, rest.size(), anchor, pieces.data(), pieces.size())) {
        return std::nullopt;
    }
    Match match;
    std::ranges::transform(pieces, match.begin(),
                           [](re2::StringPiece piece) { return std::string_view(piece.data(), piece.size()); });
    rest.remove_prefix(between(rest, match[0]).size() + match[0].size());
    return match;
}

/// Of an exception's repr, or of a log in JSON.
void unescape(std::string& text)
{
    static const Regex sign(
        fmt::format("{}|{}|{}", loose(R"(state_dict: \")"), loose(R"(:\n\t)"), loose(R"(:\r\n\t)")));
    if (RE2::PartialMatch(text, sign)) {
        RE2::GlobalReplace(&text, Regex(R"(\\[ \t]*\n[ \t]*)"), R"(\\)");
        RE2::GlobalReplace(&text, Regex(R"((\\r\s*)?\\n)"), "\n");
        RE2::GlobalReplace(&text, Regex(R"(\\t)"), " ");
        RE2::GlobalReplace(&text, Regex(R"(\\(["']))"), R"(\1)");
    }
}

/// torchrun's, Slurm's and Ray's, and a quotation's. Blanks keep the lines' lengths, which show where one was broken.
void blankPrefixes(std::string& text)
{
    // The end of a broken key, as in "weight_l\n0: copying", looks like Slurm's.
    RE2::GlobalReplace(&text, Regex(fmt::format(R"(\n(\d+:)\s+({}|{}))", loose("copying a"), loose("found shape"))),
                       "\n\\1\\2");
    static const Regex prefix(R"((?m)^[ \t]*(?:(?:\[(?:rank|default) ?\d+\]:?|\d+: |\(\w+ pid=[^)\n]*\)|> ) ?)+)");
    std::string_view rest = text;
    while (const auto match = seek(rest, prefix)) {
        std::fill_n(text.begin() + std::ssize(between(text, (*match)[0])), (*match)[0].size(), ' ');
    }
}

} // namespace

std::string withoutDecoration(std::string text)
{
    RE2::GlobalReplace(&text, Regex(R"(\r+\n?)"), "\n");
    unescape(text);
    RE2::GlobalReplace(&text, Regex(R"((\x1b|\\x1b|\\u001b|\\033|\^\[)\n?\[[0-9;?\n]*[A-Za-z])"), "");
    // A web page loses the escape character, or shows that it cannot show it.
    RE2::GlobalReplace(&text, Regex(R"((\xEF\xBF\xBD)?\[[0-9;]+m)"), "");
    RE2::GlobalReplace(&text, Regex(R"(\xC2\xA0)"), " ");
    RE2::GlobalReplace(&text, Regex(R"(\xE2\x80[\x9C\x9D])"), "\"");
    RE2::GlobalReplace(&text, Regex(R"(\xE2\x80[\x98\x99])"), "'");
    RE2::GlobalReplace(&text, Regex(R"(\xE2\x80\xA6)"), "...");
    // Where the line was logged from.
    RE2::GlobalReplace(&text, Regex(R"((?m)[ \t](\([\w./-]+\.py:\d+\)|[\w./-]+\.py:\d+)[ \t]*$)"), "");
    blankPrefixes(text);
    return text;
}

std::string loose(std::string_view words)
{
    std::string pattern;
    for (const char letter : words) {
        if (letter != ' ') {
            pattern += RE2::QuoteMeta(std::string(1, letter)) + R"(\s*)";
        }
    }
    return pattern;
}

std::string shapePattern()
{
    return "(?:" + loose("torch.Size([") + R"(|\(|\[)([\d,\s]*)(?:\]\s*\)|\)|\])\s*)";
}

std::optional<Match> seek(std::string_view& rest, const Regex& regex)
{
    return advance(rest, regex, RE2::UNANCHORED);
}

std::optional<Match> take(std::string_view& rest, const Regex& regex)
{
    return advance(rest, regex, RE2::ANCHOR_START);
}

std::optional<Match> peek(std::string_view rest, const Regex& regex)
{
    return take(rest, regex);
}

std::string rejoined(std::string_view text)
{
    static const Regex lineBreak(R"([ \t]*\n\s*)");
    std::string result(text);
    if (contains(text, "\n")) {
        RE2::GlobalReplace(&result, lineBreak, "");
    }
    return result;
}

bool isPlainKey(std::string_view key)
{
    static const Regex plain(R"([\w./\x80-\xff-]+$)");
    return peek(key, plain).has_value();
}

std::string_view between(std::string_view from, std::string_view to)
{
    return {from.begin(), to.begin()};
}

} // namespace ckptscope::loadlog
