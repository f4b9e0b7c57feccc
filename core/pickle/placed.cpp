#include "core/pickle/placed.h"

#include "core/io/checked.h"
#include "core/io/latin1_source.h"
#include "core/pickle/graph_builder.h"
#include "core/pickle/reader.h"
#include "core/text/strings.h"

namespace ckptscope::pickle {
namespace {

class PlacingBuilder : public GraphBuilder {
public:
    explicit PlacingBuilder(Input& input) : GraphBuilder(input), m_file(input) {}

    bool pushPlaced(Kind kind, int64_t length)
    {
        if (length <= longestKept) {
            return pushText(kind, m_file.take(length));
        }
        push({.kind = kind, .integer = length});
        return placeTop(length, kind == Kind::String);
    }

    /// Its text has been made UTF-8, so only the file has its bytes.
    bool pushPlacedPython2String(int64_t length)
    {
        if (length > longestKept) {
            return pushPlaced(Kind::Bytes, length);
        }
        const int64_t start = m_file.position();
        push(python2String(std::string(m_file.take(length))));
        m_places[&top()] = {start, length};
        return true;
    }

    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the Machine knows this type, and needs no virtuals
    bool pushCall(const Object& callee, const Object& args, bool isNew)
    {
        GraphBuilder::pushCall(callee, args, isNew);
        if (top().is(Kind::Bytes) && m_places.contains(&args.item(0))) {
            m_places[&top()] = PlacedGraph::Place(m_places.at(&args.item(0)));
        }
        return true;
    }

    bool setState(const Object& state)
    {
        GraphBuilder::setState(state);
        return !isJoblibArray(top()) || placeJoblibArray(top());
    }

    PlacedGraph finish() { return {nullptr, GraphBuilder::finish(), std::move(m_places)}; }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)

private:
    static constexpr int64_t longestKept = 4096;

    bool placeTop(int64_t length, bool isText)
    {
        m_places[&top()] = {m_file.position(), length, isText};
        m_file.skip(length);
        return true;
    }

    bool placeJoblibArray(const Object& array)
    {
        const Object& type = array.attribute("dtype");
        const Object& details = type.state ? *type.state : none();
        if (constexpr int holdsObjects = 1; (details.item(7).integer & holdsObjects) != 0) {
            read(m_file);
            return true;
        }
        // A code such as "f4" gives the size, except for text and records.
        const std::string_view code = type.arg(0).text;
        const auto shape = array.attribute("shape").integers();
        int64_t length = details.item(5).integer > 0 ? details.item(5).integer
                                                     : parseNatural(code.substr(code.empty() ? 0 : 1)).value_or(-1);
        if (!shape || length < 0) {
            fail("an array of joblib whose size is not known");
        }
        for (const int64_t size : *shape) {
            length = checkedMultiply(length, size);
        }
        if (!array.attribute("numpy_array_alignment_bytes").is(Kind::None)) {
            m_file.skip(m_file.number<uint8_t>());
        }
        return placeTop(length, false);
    }

    Input& m_file;
    std::unordered_map<const Object*, PlacedGraph::Place> m_places;
};

} // namespace

SourcePtr PlacedGraph::bytesOf(const Object& object, std::optional<int64_t> size) const
{
    const auto found = places.find(&object);
    if (found == places.end()) {
        // Protocol 2 writes empty bytes as a call.
        const bool isEmpty =
            object.is(Kind::Call) && object.fullName() == "builtins.bytes" && object.args->items.empty();
        return object.is(Kind::Bytes) || isEmpty ? memorySource(source->name(), object.text) : nullptr;
    }
    const SourcePtr bytes = rangeSource(source, found->second.offset, found->second.length);
    return found->second.isText ? latin1Source(bytes, size) : bytes;
}

PlacedGraph readPlaced(SourcePtr source)
{
    Input input(*source);
    PlacedGraph placed = Machine<PlacingBuilder>(input).run();
    placed.source = std::move(source);
    return placed;
}

bool isJoblibArray(const Object& object)
{
    return object.is(Kind::Call) && object.fullName().ends_with("joblib.numpy_pickle.NumpyArrayWrapper");
}

} // namespace ckptscope::pickle
