#include "core/translate/python_function.h"

#include "core/export/verdict/hazards.h"
#include "core/io/error.h"
#include "core/remap/report.h"
#include "core/text/strings.h"
#include "core/text/wording.h"
#include "core/translate/looped_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

using python::Code;

constexpr std::string_view scopeDefinition = R"(def scope(src, old, new):
    """Every tensor whose key starts with `old`, with `new` in its place."""
    return {new + key[len(old) :]: tensor for key, tensor in src.items() if key.startswith(old)}
)";

class Writer {
public:
    explicit Writer(const Plan& plan) : m_plan(plan) {}

    std::string run()
    {
        const std::string body = bodyText(rollUp(statements(), "ijklmn"));
        const std::vector<std::string> lines = explanation();
        std::string text = "import torch\n";
        for (const std::string_view definition : m_definitions) {
            text += fmt::format("\n\n{}", definition);
        }
        return fmt::format(R"({}

def convert(src{}{}, dtype=torch.float32):
    """{}"""
    out = {{}}
{}    return {{key: (t.to(dtype) if t.is_floating_point() else t).contiguous() for key, t in out.items()}}
)",
                           text, m_needs.contains("adapter") ? ", adapter" : "",
                           m_needs.contains("model") ? ", model" : "",
                           lines.size() == 1 ? lines[0]
                                             : fmt::format("{}\n\n    {}\n    ", lines[0],
                                                           fmt::join(std::span(lines).subspan(1), "\n    ")),
                           body);
    }

private:
    /// No text from a file goes in here.
    std::vector<std::string> explanation() const
    {
        std::vector<std::string> lines{fmt::format(
            "Makes {} from `src`, the checkpoint's state dict{}.", counted(m_plan.keys[Status::Matched], "tensor"),
            m_plan.checkpoint->root().empty() ? "" : " (which lies below the top of its file)")};
        for (const AddedSource& added : m_plan.checkpoint->added()) { // a scope has only letters and digits
            lines.push_back(
                fmt::format("`src` also holds the keys of a further source, each with \"{}.\" in front.", added.scope));
        }
        if (m_needs.contains("adapter")) {
            lines.emplace_back("`adapter` is the state dict in the adapter's folder.");
        }
        if (m_needs.contains("model")) {
            lines.emplace_back("`model` is the model's own state dict, which gives new rows their values.");
        }
        if (const int64_t lacking = std::ssize(m_plan.targets) - m_plan.keys[Status::Matched];
            lacking > 0 && m_plan.model) {
            lines.push_back(
                fmt::format("The model has {} more, so load the result with strict=False.", counted(lacking, "key")));
        }
        return lines;
    }

    static bool isPlain(const Stage* stage)
    {
        return !stage || stage->kind == Stage::Kind::Checkpoint ||
               (stage->kind == Stage::Kind::Rule && !stage->operation && isPlain(stage->inputs[0].get()));
    }

    bool isPlain(const Target& target) const
    {
        return target.status == Status::Matched && isPlain(target.stage.get()) &&
               target.tensor == m_plan.checkpoint->weights()[target.sources[0]].tensor;
    }

    using Move = std::pair<std::string_view, std::string_view>;

    /// The pairs of scopes that a key could have moved between, from the widest.
    std::vector<Move> movesOf(const Target& target) const
    {
        std::vector<Move> moves;
        std::string_view from = m_plan.sourceKey(target.sources[0]);
        std::string_view to = target.key;
        for (size_t dots = 0; !from.empty() && !to.empty(); dots = 1) {
            from.remove_suffix(dots);
            to.remove_suffix(dots);
            const size_t length = lastSegment(from).size();
            if (lastSegment(from) != lastSegment(to)) {
                break;
            }
            from.remove_suffix(length);
            to.remove_suffix(length);
            moves.insert(moves.begin(), {from, to});
        }
        return moves;
    }

    std::vector<Code> statements()
    {
        std::unordered_map<std::string_view, int64_t> keysUnder{{"", std::ssize(m_plan.sources)}};
        for (const NamedTensor& weight : m_plan.checkpoint->weights()) {
            for (size_t dot = weight.key.find('.'); dot != std::string::npos; dot = weight.key.find('.', dot + 1)) {
                ++keysUnder[std::string_view(weight.key).substr(0, dot + 1)];
            }
        }
        std::map<Move, int64_t> moved;
        for (const Target& target : m_plan.targets) {
            for (const Move& move : isPlain(target) ? movesOf(target) : std::vector<Move>()) {
                ++moved[move];
            }
        }
        std::vector<Code> lines;
        std::set<Move> written;
        for (const Target& target : m_plan.targets) {
            const std::vector<Move> moves = isPlain(target) ? movesOf(target) : std::vector<Move>();
            const auto whole = std::ranges::find_if(
                moves, [&](const Move& move) { return moved[move] > 1 && moved[move] == keysUnder[move.first]; });
            if (whole != moves.end() && written.insert(*whole).second) {
                m_definitions.insert(scopeDefinition);
                lines.emplace_back("out.update(scope(src, ").addKey(whole->first).endSubject() << ", ";
                lines.back().addKey(whole->second) << "))";
            } else if (whole == moves.end() && target.status == Status::Matched) {
                lines.emplace_back("out[").addKey(target.key).endSubject() << "] = " << valueOf(target);
            }
        }
        return lines;
    }

    Code valueOf(const Target& target)
    {
        const NamedTensor* source = target.stage ? nullptr : &m_plan.checkpoint->weights()[target.sources[0]];
        const Stage stage = source ? Stage{Stage::Kind::Checkpoint, source->key, source->tensor} : *target.stage;
        return valueOf(stage) << (stage.tensor->shape() == target.tensor->shape() ? "" : ".reshape(())");
    }

    Code valueOf(const Stage& stage)
    {
        if (stage.kind != Stage::Kind::Rule) {
            const std::string_view dict = stage.kind == Stage::Kind::Checkpoint ? "src"
                                          : stage.kind == Stage::Kind::Adapter  ? "adapter"
                                                                                : "model";
            m_needs.insert(dict);
            return (Code(dict) << "[").addKey(stage.key) << "]";
        }
        std::vector<Code> inputs;
        for (const StagePtr& input : stage.inputs) {
            inputs.push_back(valueOf(*input));
        }
        return stage.operation ? valueOf(*stage.operation, inputs) : inputs[0];
    }

    Code valueOf(const Operation& operation, const std::vector<Code>& inputs)
    {
        const TorchCode torch = torchCodeOf(operation);
        if (!torch.definition.empty()) {
            m_definitions.insert(torch.definition);
        }
        const std::vector<std::string_view> pieces = split(torch.expression, '$');
        Code code(pieces[0]);
        for (const std::string_view piece : std::span(pieces).subspan(1)) {
            if (piece[0] == '#') {
                code.addNumber(torch.index);
            } else {
                code << (piece[0] == '*' ? listOf(inputs) : inputs.at(piece[0] - '0'));
            }
            code << piece.substr(1);
        }
        return code;
    }

    static Code commaSeparated(const std::vector<Code>& items)
    {
        Code code;
        for (const Code& item : items) {
            code << (&item == items.data() ? "" : ", ") << item;
        }
        return code;
    }

    static Code listOf(const std::vector<Code>& items)
    {
        return Code::comprehensionOf(items).value_or(Code("[") << commaSeparated(items) << "]");
    }

    /// Lines with the same loops share them. Each key is set once, so their order does not matter.
    static std::string bodyText(const std::vector<Code>& lines, size_t depth = 0)
    {
        const std::string indent(4 * (depth + 1), ' ');
        std::string text;
        std::vector<python::Loop> written;
        for (const Code& line : lines) {
            if (line.loops().size() == depth) {
                text += indent + line.text() + "\n";
            } else if (const python::Loop& loop = line.loops()[depth]; std::ranges::count(written, loop) == 0) {
                std::vector<Code> inside;
                std::ranges::copy_if(lines, std::back_inserter(inside), [&](const Code& other) {
                    return other.loops().size() > depth && other.loops()[depth] == loop;
                });
                text += indent + written.emplace_back(loop).header() + ":\n" + bodyText(inside, depth + 1);
            }
        }
        return text;
    }

    const Plan& m_plan;
    std::set<std::string_view> m_definitions;
    std::set<std::string_view> m_needs;
};

} // namespace

std::string pythonFunction(const Plan& plan)
{
    refuseBrokenPlan(plan);
    refuseStrandedFactors(plan);
    const auto mergesAFile = [](const Rule& rule) {
        const auto* merge = rule.enabled ? std::get_if<MergeLoraRule>(&rule.action) : nullptr;
        return merge && merge->adapter;
    };
    if (std::ranges::count_if(plan.rules, mergesAFile) > 1) {
        throw Error(ErrorKind::Refused, {}, "the function takes one adapter, and these rules merge several",
                    "Write a function for each, and call them in turn");
    }
    return Writer(plan).run();
}

} // namespace ckptscope
