#include "core/export/draft/fingerprint.h"

#include "core/export/destination.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/places/place.h"
#include "core/remap/lean_plan.h"

#include <fmt/format.h>

#include <random>

namespace ckptscope {
namespace {

/// FNV-1a. It tells accidents apart, and nobody gains by forging it.
class Digest {
public:
    void add(std::string_view text)
    {
        for (const char letter : text) {
            mix(static_cast<unsigned char>(letter));
        }
        add(std::ssize(text));
    }

    void add(int64_t number)
    {
        for (int shift = 0; shift < 64; shift += 8) {
            mix(static_cast<uint64_t>(number) >> shift & 0xFF);
        }
    }

    void add(const Recipe& tensor)
    {
        add(static_cast<int64_t>(tensor.dtype()));
        std::ranges::for_each(tensor.shape(), [this](int64_t size) { add(size); });
    }

    void add(const Stage& stage)
    {
        // The names in between do not change a value.
        if (stage.kind != Stage::Kind::Rule) {
            add(static_cast<int64_t>(stage.kind));
            add(stage.key);
        }
        if (stage.operation) {
            const TorchCode code = torchCodeOf(*stage.operation);
            add(code.expression);
            add(code.index);
        }
        std::ranges::for_each(stage.inputs, [this](const StagePtr& input) { add(*input); });
    }

    std::string text() const { return fmt::format("{:016x}", m_state); }

private:
    void mix(uint64_t byte) { m_state = (m_state ^ byte) * 0x100000001b3; }

    uint64_t m_state = 0xcbf29ce484222325;
};

std::string versionOf(const ByteSource& file)
{
    try {
        const std::string version = file.version();
        return version.empty() ? std::to_string(std::random_device()()) : version; // unknown means changed
    } catch (const Error&) {
        return "absent";
    }
}

std::vector<std::string> versionsOf(const Checkpoint& checkpoint)
{
    constexpr unsigned farFilesAtOnce = 16;
    const std::vector<SourcePtr>& files = checkpoint.contents().files;
    std::vector<std::string> versions(files.size());
    parallelFor(files.size(), hasScheme(checkpoint.path()) ? farFilesAtOnce : 1,
                [&](size_t index, unsigned /*thread*/) { versions[index] = versionOf(*files[index]); });
    return versions;
}

void addFiles(const Checkpoint& checkpoint, Digest& digest)
{
    digest.add(checkpoint.root());
    digest.add(checkpoint.contents().format);
    const std::vector<std::string> versions = versionsOf(checkpoint);
    for (size_t index = 0; index < versions.size(); ++index) {
        // A local path differs with the folder that a command runs in, and its version is exact enough by itself.
        const std::filesystem::path path = checkpoint.contents().files[index]->name();
        digest.add((hasScheme(path) ? path : path.filename()).native());
        digest.add(versions[index]);
    }
}

} // namespace

std::function<std::string()> fingerprinterOf(const Plan& plan, const ExportJob& job)
{
    Digest digest;
    digest.add(CKPTSCOPE_VERSION);
    digest.add(job.options.roundToBf16 ? 1 : 0);
    for (const Target& target : plan.targets) {
        digest.add(target.key);
        digest.add(static_cast<int64_t>(target.status));
        std::ranges::for_each(target.sources, [&](size_t source) { digest.add(plan.sourceKey(source)); });
        if (const StagePtr stage = lastStageOf(plan, target)) {
            digest.add(*stage);
        }
    }
    std::ranges::for_each(job.selection.filled, [&digest](const std::string& key) { digest.add(key); });
    for (const FileLayout& file : job.files) {
        digest.add(file.name);
        digest.add(file.size);
        for (const auto& [output, offset] : file.placements) {
            digest.add(output.key);
            digest.add(*output.tensor);
            digest.add(static_cast<int64_t>(output.dtype));
            digest.add(offset);
        }
    }
    std::vector<CheckpointPtr> checkpoints = checkpointsOf(plan, job.options);
    std::erase_if(checkpoints, [](const CheckpointPtr& each) { return !each->hasValues(); });
    return [digest, checkpoints] {
        Digest whole = digest;
        std::ranges::for_each(checkpoints, [&whole](const CheckpointPtr& each) { addFiles(*each, whole); });
        return digest.text() + "." + whole.text();
    };
}

std::string hostWorkOf(const Plan& plan, const ExportJob& job, SeenFrom viewpoint)
{
    Digest files;
    for (const CheckpointPtr& each : checkpointsOf(plan, job.options)) {
        const bool isOnHost =
            viewpoint == SeenFrom::Host ? !hasScheme(each->path()) : each->path().starts_with("ssh://");
        for (const std::string& version :
             isOnHost && each->hasValues() ? versionsOf(*each) : std::vector<std::string>()) {
            // Both kinds of version begin with the size and the whole seconds, which is all that SFTP tells.
            files.add(version.substr(0, version.find('.')));
        }
    }
    const std::string fingerprint = job.fingerprint();
    return fingerprint.substr(0, fingerprint.find('.')) + files.text();
}

} // namespace ckptscope
