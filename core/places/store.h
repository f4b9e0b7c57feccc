#pragma once

#include "core/io/error.h"
#include "core/io/folder.h"
#include "core/places/place.h"

namespace ckptscope {

struct RemoteEntry {
    std::string name{};
    EntryKind kind = EntryKind::Absent;
    int64_t size = 0;
    /// Whatever the store changes with the bytes. Empty if it has nothing of the kind.
    std::string version{};
    /// Why it cannot be opened, if there is more to say than that it is absent.
    std::optional<Error> refusal{};
};

/// Fills all of `out` from the version of the file that was opened, or throws.
using RangeReader = std::function<void(int64_t offset, std::span<std::byte> out)>;

/// One host, bucket or repository. Each call asks it anew, from any thread. Paths are as in RemotePlace.
class Store {
public:
    virtual ~Store() = default;

    /// In any order. Throws an Error if the folder is absent or closed to this user.
    virtual std::vector<RemoteEntry> list(const std::string& path) const = 0;
    /// Unset if only its folder's listing can tell.
    virtual std::optional<RemoteEntry> find(const std::string& path) const = 0;
    /// Asks for nothing yet.
    virtual RangeReader open(const std::string& path, const RemoteEntry& entry) const = 0;
    /// More that tells one file at this path from another, where the entry's version is too coarse.
    virtual std::string markOf(const std::string& /*path*/, const RemoteEntry& /*entry*/) const { return {}; }
    /// The same bytes on this machine, or null.
    virtual SourcePtr localCopy(const std::string& /*path*/, const RemoteEntry& /*entry*/) const { return nullptr; }
};

using StorePtr = std::shared_ptr<const Store>;

/// The store's file or folder at this place. Listings and the heads of files are kept for as long as the result lives.
Location locateIn(StorePtr store, const RemotePlace& place);

// Each is beside the Store of its kind.
Location locateOverSsh(const RemotePlace& place);
Location locateInBucket(const RemotePlace& place);
Location locateOnHub(const RemotePlace& place);
Location locateOnWeb(const RemotePlace& place);

} // namespace ckptscope
