#pragma once

#include "core/io/zip_reader.h"

#include <map>

namespace ckptscope {

/// Which attributes of a TorchScript class belong to the state dict. Only the archive's source code says so,
/// and it is read as text.
class ScriptClasses {
public:
    ScriptClasses(std::shared_ptr<const ZipReader> zip, std::string folder);

    /// The names of the parameters, then the buffers. Null for a class that is not a module.
    const std::vector<std::string>* stateNames(std::string_view className);
    bool hasConstants() const;

private:
    void scan(const std::string& pythonModule);

    std::shared_ptr<const ZipReader> m_zip;
    std::string m_folder;
    std::map<std::string, std::map<std::string, std::vector<std::string>>> m_modules;
};

} // namespace ckptscope
