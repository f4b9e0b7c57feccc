#include "core/formats/spec/description.h"

#include "core/formats/spec/spec.h"

namespace ckptscope {

const Node* descriptionIn(const Contents& contents)
{
    const Node* metadata = contents.tree.child("__metadata__");
    // No other writer has "modules" as a dict.
    const Node* modules = metadata ? metadata->child("modules") : nullptr;
    return contents.formatId == specFormatId || (modules && modules->is(Node::Kind::Dict)) ? metadata : nullptr;
}

std::string recordedConfigText(const Contents& contents)
{
    const Node* description = descriptionIn(contents);
    const Node* config = description ? description->child("config") : nullptr;
    return config && config->is(Node::Kind::String) ? config->text : "";
}

} // namespace ckptscope
