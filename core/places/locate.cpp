// From what the user wrote to a Location, wherever that is.

#include "core/io/platform/local_file.h"
#include "core/io/platform/local_folder.h"
#include "core/places/failure.h"
#include "core/places/store.h"

namespace ckptscope {

Location locate(const std::filesystem::path& path)
{
    const std::optional<RemotePlace> place = remotePlaceOf(path);
    if (!place) {
        return locateLocally(path);
    }
    switch (place->kind) {
    case RemotePlace::Kind::S3: return locateInBucket(*place);
    case RemotePlace::Kind::Hub: return locateOnHub(*place);
    case RemotePlace::Kind::Web: return locateOnWeb(*place);
    case RemotePlace::Kind::Ssh: break;
    }
    try {
        return locateOverSsh(*place);
    } catch (const RemoteFailure& failure) {
        if (hasScheme(path)) {
            throw;
        }
        throw Error(ErrorKind::Io, path, "there is no such file here, so it was taken for HOST:PATH",
                    std::string(failure.what(), std::string_view(failure.what()).size() - 1));
    }
}

SourcePtr openFileAt(const std::filesystem::path& text)
{
    if (!remotePlaceOf(text)) {
        return openLocalFile(text);
    }
    const Location location = locate(text);
    return location.folder->open(location.file);
}

} // namespace ckptscope
