#include "core/formats/torch/torchscript.h"

#include "core/io/limits.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope {

ScriptClasses::ScriptClasses(std::shared_ptr<const ZipReader> zip, std::string folder)
    : m_zip(std::move(zip)), m_folder(std::move(folder))
{
}

const std::vector<std::string>* ScriptClasses::stateNames(std::string_view className)
{
    const size_t dot = className.rfind('.');
    const std::string pythonModule(className.substr(0, dot));
    if (!m_modules.contains(pythonModule)) {
        scan(pythonModule);
    }
    const auto& classes = m_modules[pythonModule];
    const auto found = classes.find(std::string(className.substr(dot + 1)));
    return found == classes.end() ? nullptr : &found->second;
}

bool ScriptClasses::hasConstants() const
{
    return m_zip->find(m_folder + "constants/0") != nullptr;
}

void ScriptClasses::scan(const std::string& pythonModule)
{
    std::string path = pythonModule;
    std::ranges::replace(path, '.', '/');
    const ZipEntry* entry = m_zip->find(m_folder + "code/" + path + ".py");
    if (!entry) {
        return;
    }
    const std::string code = m_zip->open(*entry)->readAll(limits::textBytes);
    std::vector<std::string>* names = nullptr;
    for (const std::string_view line : split(code, '\n')) {
        if (line.starts_with("class ")) {
            const std::string name(line.substr(6, line.find('(') - 6));
            names = contains(line, "(Module)") ? &m_modules[pythonModule][name] : nullptr;
        } else if (names && (line.starts_with("  __parameters__ = ") || line.starts_with("  __buffers__ = "))) {
            const auto parts = split(line, '"');
            for (size_t quoted = 1; quoted < parts.size(); quoted += 2) {
                names->emplace_back(parts[quoted]);
            }
        }
    }
}

} // namespace ckptscope
