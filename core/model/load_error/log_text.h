#pragma once

#include "core/model/load_error/key_list.h"

#include <array>
#include <optional>

/// Searching text that a terminal, a mailer or a notebook may have broken anywhere.
namespace ckptscope::loadlog {

/// Without colours, escapes, and the prefixes and suffixes that launchers and loggers are known to give a line.
std::string withoutDecoration(std::string text);

/// A pattern for these words with any spacing, also within a word.
std::string loose(std::string_view words);
/// A pattern for a shape, with its numbers as the one group.
std::string shapePattern();

/// The whole match, and then its groups.
using Match = std::array<std::string_view, 4>;
/// Both move `rest` past the match. `take` wants it at the start.
std::optional<Match> seek(std::string_view& rest, const Regex& regex);
std::optional<Match> take(std::string_view& rest, const Regex& regex);
std::optional<Match> peek(std::string_view rest, const Regex& regex);

/// Without line breaks and the blanks around them.
std::string rejoined(std::string_view text);
/// Whether it has only what keys usually have, so that nothing else can have slipped in at a line break.
bool isPlainKey(std::string_view key);
/// From the start of one part of a text to the start of a later part.
std::string_view between(std::string_view from, std::string_view to);

} // namespace ckptscope::loadlog
