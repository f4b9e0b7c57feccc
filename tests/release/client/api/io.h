#pragma once

#include "../checks.h"
#include "core/io/arena_map.h"
#include "core/io/atomic_output.h"
#include "core/io/byte_source.h"
#include "core/io/checked.h"
#include "core/io/crc_audit.h"
#include "core/io/descriptor.h"
#include "core/io/error.h"
#include "core/io/folder.h"
#include "core/io/inflate.h"
#include "core/io/json.h"
#include "core/io/lazy.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"
#include "core/io/local_file.h"
#include "core/io/overloaded.h"
#include "core/io/parallel.h"
#include "core/io/plain_json.h"
#include "core/io/process.h"
#include "core/io/recent_cache.h"
#include "core/io/text.h"
#include "core/io/zip_format.h"
#include "core/io/zip_layout.h"
#include "core/io/zip_reader.h"
#include "core/io/zstd.h"

namespace ckptscope {

inline void checkIo()
{
    // atomic_output.h
    hasFunction<std::filesystem::path(const std::filesystem::path&)>(folderOf);
    hasConstructor<OutputFile, const std::filesystem::path&, std::string>();
    hasMethod<void(int64_t, std::span<const std::byte>) const>(&OutputFile::write);
    hasMethod<void(bool)>(&OutputFile::close);
    hasConstructor<AtomicOutput, std::filesystem::path>();
    hasMethod<std::filesystem::path() const>(&AtomicOutput::draft);
    hasMethod<void(bool, bool)>(&AtomicOutput::commit);
    hasFunction<void(const std::filesystem::path&)>(recoverOutput);
    hasFunction<void(const std::filesystem::path&, std::string_view, bool)>(writeFileAtomically);

    // byte_source.h
    hasMethod<const std::string&() const>(&ByteSource::name);
    hasMethod<std::string_view() const>(&ByteSource::memberName);
    hasMethod<int64_t() const>(&ByteSource::size);
    hasMethod<void(int64_t, std::span<std::byte>) const>(&ByteSource::read);
    hasMethod<std::string(int64_t, int64_t) const>(&ByteSource::readString);
    hasMethod<std::string(int64_t) const>(&ByteSource::readAll);
    hasMethod<std::string(int64_t) const>(&ByteSource::head);
    static_assert(std::same_as<SourcePtr, std::shared_ptr<const ByteSource>>);
    hasFunction<SourcePtr(std::string, std::string)>(memorySource);
    hasFunction<SourcePtr(SourcePtr, int64_t, int64_t)>(rangeSource);

    // checked.h
    hasFunction<int64_t(int64_t, int64_t)>(checkedAdd);
    hasFunction<int64_t(int64_t, int64_t)>(checkedMultiply);
    hasFunction<int64_t(int64_t, int64_t)>(dividedUp);

    // crc_audit.h
    hasConstructor<CrcAudit::Listening, CrcAudit&>();
    hasFunction<void(const SourcePtr&, const ZipEntry&, const SourcePtr&, int64_t, std::span<const std::byte>)>(
        CrcAudit::noteRead);
    hasMethod<std::set<std::string>()>(&CrcAudit::damagedFiles);

    // descriptor.h
    hasConstructor<Descriptor, int>();
    hasConstructor<Descriptor, Descriptor&&>();
    hasMethod<Descriptor&(Descriptor&&) noexcept>(&Descriptor::operator=);
    hasMethod<bool() const>(&Descriptor::valid);
    hasMethod<int() const>(&Descriptor::get);
    hasMethod<int()>(&Descriptor::release);

    // error.h
    static_assert(countsFromZero(ErrorKind::NotFound, ErrorKind::Io, ErrorKind::Empty, ErrorKind::Truncated,
                                 ErrorKind::NotACheckpoint, ErrorKind::Damaged, ErrorKind::Unsupported,
                                 ErrorKind::LimitExceeded, ErrorKind::BadArgument, ErrorKind::BadRules,
                                 ErrorKind::Refused, ErrorKind::MasterMismatch));
    static_assert(std::derived_from<Error, std::runtime_error>);
    hasConstructor<Error, ErrorKind, std::string, std::string, std::string>();
    hasMethod<ErrorKind() const>(&Error::kind);
    hasMethod<const std::string&() const>(&Error::file);
    hasMethod<const std::string&() const>(&Error::cause);
    hasMethod<const std::string&() const>(&Error::wayOut);
    hasMethod<std::string() const>(&Error::brief);
    hasMethod<Error(const std::string&) const>(&Error::in);
    static_assert(std::derived_from<Cancelled, std::exception>);
    hasMethod<const char*() const noexcept>(&Cancelled::what);
    hasFunction<Error(const std::string&, const std::string&)>(truncated);
    hasFunction<Error(const std::string&, const std::string&)>(damaged);
    hasFunction<Error(const std::string&, const std::string&)>(overLimit);
    hasFunction<Error(const std::string&, const std::string&, int)>(systemError);

    // folder.h
    static_assert(std::same_as<FolderPtr, std::shared_ptr<const Folder>>);
    static_assert(countsFromZero(EntryKind::Absent, EntryKind::File, EntryKind::Folder));
    hasMethod<std::string(std::string_view) const>(&Folder::pathOf);
    hasMethod<std::string() const>(&Folder::name);
    hasMethod<std::vector<std::string>() const>(&Folder::list);
    hasMethod<EntryKind(std::string_view) const>(&Folder::kindOf);
    hasMethod<SourcePtr(std::string_view) const>(&Folder::open);
    hasMethod<FolderPtr(std::string_view) const>(&Folder::child);
    hasMethod<FolderPtr() const>(&Folder::parent);
    hasMethod<std::string() const>(&Folder::path);
    hasMethod<bool(std::string_view) const>(&Folder::hasFile);
    hasMethod<bool(std::string_view) const>(&Folder::hasFolder);
    startsWithFields<Location, FolderPtr, std::string>(&Location::folder, &Location::file);
    hasMethod<std::string() const>(&Location::path);
    hasFunction<Location(const std::filesystem::path&)>(locate);
    hasFunction<SourcePtr(const FolderPtr&, const std::string&)>(unopenedFile);
    hasFunction<FolderPtr(std::string, std::map<std::string, std::string>)>(memoryFolder);
    hasFunction<bool(std::string_view)>(staysInside);

    // inflate.h
    hasFunction<SourcePtr(SourcePtr, int64_t, uint32_t)>(inflatedSource);

    // json.h
    static_assert(std::same_as<Json, nlohmann::ordered_json>);
    static_assert(hasNames(maxJsonBytes));
    hasFunction<Json(std::string_view, const std::string&)>(parseJson);
    hasFunction<Json(const ByteSource&)>(readJson);
    hasFunction<int64_t(std::string_view, const std::vector<size_t>&)>(lineInJson);
    hasFunction<int64_t(const ByteSource&, const std::vector<size_t>&)>(lineInJson);
    hasFunction<const Json&(const Json&, std::string_view)>(member);
    hasFunction<void(Json&, std::string, Json)>(appendMember);
    hasFunction<std::string(const Json&)>(inlineJson);
    hasFunction<std::string(const Json&, int)>(formatJson);

    // local_file.h
    hasFunction<SourcePtr(const std::filesystem::path&)>(openLocalFile);

    // parallel.h
    hasFunction<unsigned int()>(defaultThreadCount);
    hasFunction<void(unsigned int)>(setDefaultThreadCount);
    hasFunction<void(size_t, unsigned int, const std::function<void(size_t, unsigned int)>&)>(parallelFor);
    static_assert(hasNames(itemsInPart));
    hasFunction<size_t(size_t)>(partsOf);

    // plain_json.h
    hasConstructor<PlainJson, std::string_view>();
    hasMethod<bool(char)>(&PlainJson::take);
    hasMethod<bool(std::string_view&)>(&PlainJson::takeString);
    hasMethod<bool(int64_t&)>(&PlainJson::takeNatural);
    hasMethod<bool(std::string_view&)>(&PlainJson::takeNested);
    hasMethod<bool()>(&PlainJson::isAtEnd);

    // process.h
    startsWithFields<ProcessResult, int, std::string>(&ProcessResult::exitCode, &ProcessResult::output);
    hasFunction<ProcessResult(const std::vector<std::string>&, const std::string&, const std::stop_token&)>(runProcess);

    // text.h
    hasFunction<std::vector<std::string_view>(std::string_view, char)>(split);
    hasFunction<std::string_view(std::string_view)>(trimmed);
    hasFunction<bool(std::string_view, std::string_view)>(contains);
    hasFunction<std::string(std::string_view)>(lowerCase);
    hasFunction<std::string_view(std::string_view)>(trailingDigits);
    hasFunction<size_t(std::string_view, std::string_view)>(sharedSuffixLength);
    hasFunction<std::optional<int64_t>(std::string_view)>(parseNatural);
    hasFunction<bool(std::string_view, std::string_view)>(naturalLess);
    hasFunction<std::string(const std::string&)>(decodeText);
    hasFunction<void(std::string&, uint32_t)>(appendUtf8);
    hasFunction<bool(std::string_view)>(isUtf8);
    hasFunction<std::string(std::string_view)>(latin1ToUtf8);
    hasFunction<std::string(std::string_view)>(printable);
    hasFunction<std::string(int64_t, std::string_view)>(counted);
    hasFunction<std::string(int64_t)>(shortCount);
    hasFunction<std::string(int64_t)>(shortBytes);
    hasFunction<std::string(std::span<const std::string>, size_t)>(listSome);

    // zip_layout.h
    startsWithFields<Blob, int64_t, std::string>(&Blob::offset, &Blob::bytes);
    hasFunction<uint32_t(std::span<const std::byte>)>(crc32Of);
    hasFunction<uint32_t(uint32_t, uint32_t, int64_t)>(combineCrc32);
    hasMethod<int64_t(std::string, int64_t)>(&ZipLayout::add);
    hasMethod<int64_t() const>(&ZipLayout::fileSize);
    hasMethod<std::vector<Blob>(std::span<const uint32_t>) const>(&ZipLayout::framing);

    // zip_reader.h
    startsWithFields<ZipEntry, std::string, uint16_t, bool, uint32_t, int64_t, int64_t, int64_t>(
        &ZipEntry::name, &ZipEntry::method, &ZipEntry::encrypted, &ZipEntry::crc, &ZipEntry::size,
        &ZipEntry::compressedSize, &ZipEntry::headerOffset);
    hasConstructor<ZipReader, SourcePtr>();
    hasMethod<const std::vector<ZipEntry>&() const>(&ZipReader::entries);
    hasMethod<const ZipEntry*(const std::string&) const>(&ZipReader::find);
    hasMethod<SourcePtr(const ZipEntry&) const>(&ZipReader::open);

    // zstd.h
    hasFunction<SourcePtr(SourcePtr)>(zstdSource);
}

} // namespace ckptscope

namespace ckptscope::limits {

inline void checkIo()
{
    // limits.h
    static_assert(hasNames(nesting));
    static_assert(hasNames(values));
    static_assert(hasNames(jsonBytes));
    static_assert(hasNames(safetensorsHeaderBytes));
    static_assert(hasNames(zipDirectoryBytes));
    static_assert(hasNames(textBytes));
    static_assert(hasNames(loadErrorKeys));
    static_assert(hasNames(pickleSteps));
    static_assert(hasNames(pickleStack));
    static_assert(hasNames(pickleBytes));
    static_assert(hasNames(treeFloorBytes));
    static_assert(hasNames(treeGrowth));
    static_assert(hasNames(treeBytes));
    static_assert(hasNames(expansionFloorBytes));
    static_assert(hasNames(expansion));
    static_assert(hasNames(zstdBytes));
    static_assert(hasNames(keys));
    static_assert(hasNames(keyBytes));
    static_assert(hasNames(keySegments));
    static_assert(hasNames(madeKeysFloor));
    static_assert(hasNames(madeKeysGrowth));
    static_assert(hasNames(patternMarks));
    static_assert(hasNames(stackedParts));
    static_assert(hasNames(rulesInTurn));
    static_assert(hasNames(recipeSteps));
    static_assert(hasNames(irregularPieces));
    static_assert(hasNames(ranks));
    static_assert(hasNames(dimensions));
    static_assert(hasNames(tensorElements));
    static_assert(hasNames(checkpointElements));
    hasFunction<bool(std::string_view)>(admitKey);
}

} // namespace ckptscope::limits

namespace ckptscope::zip {

inline void checkIo()
{
    // zip_format.h
    static_assert(hasNames(localSignature));
    static_assert(hasNames(centralSignature));
    static_assert(hasNames(endSignature));
    static_assert(hasNames(end64Signature));
    static_assert(hasNames(locator64Signature));
    static_assert(hasNames(localSize));
    static_assert(hasNames(centralSize));
    static_assert(hasNames(endSize));
    static_assert(hasNames(end64Size));
    static_assert(hasNames(locator64Size));
    static_assert(hasNames(stored));
    static_assert(hasNames(deflated));
    static_assert(hasNames(zip64Field));
    static_assert(hasNames(saturated));
}

} // namespace ckptscope::zip
