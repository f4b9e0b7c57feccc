#include "core/pickle/reader.h"

#include "core/pickle/graph_builder.h"

namespace ckptscope::pickle {

Graph read(Input& input)
{
    return Machine<GraphBuilder>(input).run();
}

Graph read(const ByteSource& source)
{
    Input input(source);
    return read(input);
}

} // namespace ckptscope::pickle
