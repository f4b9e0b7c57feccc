#include "core/formats/config_file.h"

#include "core/formats/json_node.h"
#include "core/io/error.h"

namespace ckptscope {

std::shared_ptr<const ConfigFile> ConfigFile::readFrom(const Folder& folder)
{
    for (const char* name : {modelConfigName, "params.json"}) {
        if (!folder.hasFile(name)) {
            continue;
        }
        try {
            return std::make_shared<ConfigFile>(memorySource(name, folder.open(name)->readAll(maxJsonBytes)));
        } catch (const Error&) {
            break; // the weights can be used without it
        }
    }
    return nullptr;
}

ConfigFile::ConfigFile(SourcePtr text)
    : m_tree([text = std::move(text)] { return loaded(deferredNode([&] { return jsonNode({}, readJson(*text)); })); })
{
}

const Node& configOf(const Contents& contents)
{
    static const Node none;
    return contents.config ? contents.config->tree() : none;
}

} // namespace ckptscope
