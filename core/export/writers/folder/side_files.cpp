#include "core/export/writers/folder/side_files.h"

#include "core/io/error.h"
#include "core/model/model_config.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace ckptscope {
namespace {

constexpr int64_t maxSideFileBytes = int64_t{1} << 29;
/// Enough for a second tokenizer's chat templates.
constexpr int maxSubfolderDepth = 2;

/// Files that work only together, since half of each of two tokenizers is none.
struct SideKind {
    /// What a folder must have to be preferred.
    RE2 core;
    RE2 rest;
    RE2 subfolders;
};

const SideKind& generationKind()
{
    static const SideKind kind{R"(generation_config\.json)", "", ""};
    return kind;
}

const SideKind& tokenizerKind()
{
    static const SideKind kind{
        R"(tokenizer(\.[\d.]+)?\.json|tekken\.json|byte_maps\.json|.*vocab.*\.(json|txt)|tokenizer\.model\..*|)"
        R"(.*\.(model|spm|tiktoken|tokenizer))",
        R"((tokenizer.*|special_tokens_map|added_tokens|normalizer|emoji|word_shape|word_pronunciation|alphabet|)"
        R"(artists|genres|lyrics)\.json|)"
        R"((merges|dict)\.txt|bpe\.codes|chat_template.*\.(json|jinja))",
        R"(additional_chat_templates|\w+_tokenizer)"};
    return kind;
}

const SideKind& processorKind()
{
    static const SideKind kind{R"(\w*processor_config\.json)",
                               R"((audio_tokenizer_config|speaker_embeddings_path)\.json)", "speaker_embeddings"};
    return kind;
}

/// Never copied for being mentioned: they are the export's own to write, or are out of date in it.
bool isWeightsOrConfig(const std::string& name)
{
    static const RE2 names(R"(\..*|(adapter_)?config\.json|.*\.(safetensors|bin|pt|pth|ckpt)|.*\.index\..*json)");
    return RE2::FullMatch(name, names);
}

/// For a folder that cannot be listed, as at a URL.
std::vector<std::string> usualFilesIn(const Folder& folder)
{
    std::vector<std::string> names{"added_tokens.json",
                                   "chat_template.jinja",
                                   "chat_template.json",
                                   "generation_config.json",
                                   "merges.txt",
                                   "preprocessor_config.json",
                                   "processor_config.json",
                                   "sentencepiece.bpe.model",
                                   "special_tokens_map.json",
                                   "spiece.model",
                                   "tekken.json",
                                   "tokenizer.json",
                                   "tokenizer.model",
                                   "tokenizer_config.json",
                                   "vocab.json",
                                   "vocab.txt"};
    folder.lookAhead(names);
    std::erase_if(names, [&folder](const std::string& name) { return !folder.hasFile(name); });
    return names;
}

std::vector<FolderPtr> sideFoldersOf(const Plan& plan)
{
    std::vector<FolderPtr> folders{plan.model ? describingFolder(plan.model->contents()) : nullptr};
    for (size_t rule = plan.rules.size(); rule-- > 0;) {
        // An adapter that was trained with added tokens or another template has that tokenizer beside it.
        const auto* lora = std::get_if<MergeLoraRule>(&plan.rules[rule].action);
        if (lora && lora->adapter && plan.outcomes[rule].hits > 0) {
            folders.push_back(lora->adapter->open().tensors->contents().folder);
        }
    }
    folders.push_back(describingFolder(plan.checkpoint->contents()));
    std::erase(folders, nullptr);
    return folders;
}

class SideFileCopier {
public:
    explicit SideFileCopier(const Plan& plan) : m_folders(sideFoldersOf(plan))
    {
        for (FolderPtr& folder : m_folders) {
            folder = listable(folder);
        }
        for (const CheckpointPtr& side : {plan.model, plan.checkpoint}) {
            for (const SourcePtr& file : side ? side->contents().files : std::vector<SourcePtr>()) {
                m_weightsFiles.insert(file->name());
            }
        }
    }

    void copyKind(const SideKind& kind)
    {
        const auto isOfKind = [&kind](const std::string& name) {
            return RE2::FullMatch(name, kind.core) || RE2::FullMatch(name, kind.rest);
        };
        FolderPtr folder = firstWith([&kind](const std::string& name) { return RE2::FullMatch(name, kind.core); });
        folder = folder ? folder : firstWith(isOfKind);
        if (!folder) {
            return;
        }
        for (const std::string& name : folder->list()) {
            // A speech model's n-grams go with the alphabet of its decoder.
            const bool isLanguageModel = name == "language_model" && m_files.contains("alphabet.json");
            if (RE2::FullMatch(name, kind.subfolders) || isLanguageModel) {
                copyWhole(*folder, name, maxSubfolderDepth);
            } else if (isOfKind(name) && copy(*folder, name) && name.ends_with("_config.json")) {
                copyNamedBy(*folder, name);
            }
        }
    }

    /// The model's own code, which from_pretrained looks for beside the config.
    void copyCodeOf(const FolderConfig& config)
    {
        const Json& classes = member(config.json, "auto_map");
        if (config.folder && !classes.is_null()) {
            copyCode(*listable(config.folder));
        }
        for (const Json& name : classes) {
            // "org/name--module.Class" lies in another repository.
            const std::string path = name.is_string() ? name.get<std::string>() : "";
            if (const std::string file = std::string(parentPath(path)) + ".py";
                !path.empty() && !contains(path, "--") && !m_files.contains(file) && !m_faults.contains(file)) {
                m_faults.emplace(file, fmt::format("{}, which config.json names, was not found", file));
            }
        }
    }

    /// A tokenizer from one folder does not take another's chat template, but that must not vanish unseen.
    void noteTemplateLeftBehind()
    {
        const auto isTemplate = [](const std::string& name) { return name.starts_with("chat_template"); };
        const auto hasTemplate = [&](const auto& file) {
            return isTemplate(file.first) ||
                   (file.first == "tokenizer_config.json" && contains(file.second, "\"chat_template\""));
        };
        const FolderPtr folder = firstWith(isTemplate);
        if (folder && std::ranges::none_of(m_files, hasTemplate) &&
            std::ranges::none_of(m_faults | std::views::keys, isTemplate)) {
            m_faults.emplace("chat_template",
                             fmt::format("the chat template in {} belongs to another tokenizer", folder->path()));
        }
    }

    std::vector<FileLayout> finish(Selection& selection)
    {
        for (const auto& [name, fault] : m_faults) {
            selection.warnings.push_back("Not copied: " + fault);
        }
        std::vector<FileLayout> files;
        for (auto& [name, bytes] : m_files) {
            files.push_back(layoutPlainFile(name, std::move(bytes)));
        }
        return files;
    }

private:
    FolderPtr listable(const FolderPtr& folder)
    {
        return withListing(folder, [this](const Folder& whole) {
            try {
                return whole.list();
            } catch (const Error&) {
                m_faults.emplace(whole.path(),
                                 fmt::format("whatever {} has beyond a tokenizer's and a processor's usual "
                                             "files, since it cannot be listed",
                                             whole.path()));
                return usualFilesIn(whole);
            }
        });
    }

    FolderPtr firstWith(const std::function<bool(const std::string&)>& isWanted) const
    {
        const auto found = std::ranges::find_if(m_folders, [&](const FolderPtr& folder) {
            return std::ranges::any_of(folder->list(), [&](const std::string& name) {
                return isWanted(name) && !folder->hasFolder(name) && !m_weightsFiles.contains(folder->pathOf(name));
            });
        });
        return found == m_folders.end() ? nullptr : *found;
    }

    bool copy(const Folder& folder, const std::string& name)
    {
        const std::string path = folder.pathOf(name);
        if (m_files.contains(name) || m_weightsFiles.contains(path) || folder.hasFolder(name)) {
            return false;
        }
        const SourcePtr file = folder.hasFile(name) ? folder.open(name) : nullptr;
        const char* fault = !file                             ? "is a link to a file that is absent; download it again"
                            : !isUtf8(name)                   ? "has a name that is not valid UTF-8"
                            : file->size() > maxSideFileBytes ? "is too large; copy it yourself"
                            : file->head(32).starts_with("version https://git-lfs")
                                ? "is a Git LFS pointer; run `git lfs pull`, and export again"
                                : nullptr;
        if (fault) {
            m_faults.emplace(name, fmt::format("{} {}", path, fault));
        } else {
            m_files.emplace(name, file->readAll(maxSideFileBytes));
        }
        return !fault;
    }

    void copyWhole(const Folder& folder, const std::string& name, int depth)
    {
        if (!folder.hasFolder(name)) {
            copy(folder, name);
        } else if (depth > 0) {
            for (const std::string& entry : folder.child(name)->list()) {
                if (!entry.starts_with('.')) {
                    copyWhole(folder, fmt::format("{}/{}", name, entry), depth - 1);
                }
            }
        }
    }

    void copyCode(const Folder& folder)
    {
        for (const std::string& name : folder.list()) {
            if (name.ends_with(".py")) {
                copy(folder, name);
            }
        }
    }

    /// What a tokenizer's or a processor's config names, and with `auto_map` its code and what that names. Only names
    /// in the folder's own list are taken, so no text leads outside it.
    void copyNamedBy(const Folder& folder, const std::string& configName)
    {
        const std::vector<std::string> names = folder.list();
        std::string text = m_files.at(configName);
        if (contains(text, "\"auto_map\"")) {
            copyCode(folder);
            for (const auto& [name, code] : m_files) {
                if (name.ends_with(".py") && contains(m_files.at(configName), fmt::format("\"{}.", parentPath(name)))) {
                    text += code;
                }
            }
        }
        for (const std::string& name : names) {
            const bool isNamed = std::ranges::any_of(std::array{"\"{}\"", "/{}\"", "'{}'"}, [&](const char* quoted) {
                return contains(text, fmt::format(fmt::runtime(quoted), name));
            });
            if (isNamed && contains(name, ".") && !isWeightsOrConfig(name)) {
                copy(folder, name);
            }
        }
    }

    std::vector<FolderPtr> m_folders;
    /// Weights may be called `best.model`, as a SentencePiece file is.
    std::set<std::string> m_weightsFiles;
    /// Both by the name in the output.
    std::map<std::string, std::string> m_files;
    std::map<std::string, std::string> m_faults;
};

} // namespace

std::vector<FileLayout> layoutSideFiles(const Plan& plan, const FolderConfig& config, Selection& selection)
{
    SideFileCopier copier(plan);
    copier.copyCodeOf(config);
    copier.copyKind(generationKind());
    copier.copyKind(tokenizerKind());
    copier.copyKind(processorKind());
    copier.noteTemplateLeftBehind();
    return copier.finish(selection);
}

} // namespace ckptscope
