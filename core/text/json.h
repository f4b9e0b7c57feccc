#pragma once

#include "core/io/byte_source.h"
#include "core/io/limits.h"

#include <nlohmann/json.hpp>

#include <string_view>

namespace ckptscope {

/// Keeps the order of keys, and so looks them up linearly: iterate over large objects instead.
using Json = nlohmann::ordered_json;

constexpr int64_t maxJsonBytes = limits::jsonBytes;

/// Parses in linear time. Unlike Json::parse it refuses a repeated key, which would otherwise be lost silently.
Json parseJson(std::string_view text, const std::string& file);
/// For JSON that people and Python write: any common encoding, comments, trailing commas, NaN and Infinity.
Json readJson(const ByteSource& source);
/// For an error: the line on which a value starts, given its place in each container from the top down.
int64_t lineInJson(std::string_view text, const std::vector<size_t>& places);
int64_t lineInJson(const ByteSource& source, const std::vector<size_t>& places);

/// The member of that name, or null if `object` has none or is no object.
const Json& member(const Json& object, std::string_view name);
/// Adds a member without the linear search of `operator[]`.
void appendMember(Json& object, std::string name, Json value);

/// On one line, with a space after each comma and colon.
std::string inlineJson(const Json& value);
/// With a line for each item down to `depth`, and anything deeper inline.
std::string formatJson(const Json& value, int depth);

} // namespace ckptscope
