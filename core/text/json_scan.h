#pragma once

#include "core/text/json.h"

/// JSON as a stream of events, for headers and indexes that are too large to be worth a tree.
namespace ckptscope {

/// A view lasts only for the call that gives it.
class JsonListener {
public:
    virtual ~JsonListener() = default;

    virtual void open(bool isObject) = 0;
    virtual void close() = 0;
    virtual void key(std::string_view name) = 0;
    virtual void string(std::string_view text) = 0;
    /// A number, true, false or null.
    virtual void scalar(Json value) = 0;
};

enum class JsonDialect {
    Strict,
    /// As people type it and Python writes it: with comments, trailing commas, NaN and Infinity.
    Lenient,
};

/// Throws an Error for text that is not valid, repeats a key in one object, or passes a limit.
void scanJson(std::string_view text, JsonDialect dialect, const std::string& file, JsonListener& listener);

/// Makes a tree of the events that it hears.
class JsonBuilder : public JsonListener {
public:
    void open(bool isObject) override;
    void close() override;
    void key(std::string_view name) override;
    void string(std::string_view text) override;
    void scalar(Json value) override;

    Json take() { return std::move(m_root); }

private:
    /// Members are gathered apart, because Json's objects copy their values whenever they grow.
    struct Container {
        Json value;
        std::vector<std::pair<std::string, Json>> members{};
    };

    Json m_root;
    std::vector<Container> m_open;
};

} // namespace ckptscope
