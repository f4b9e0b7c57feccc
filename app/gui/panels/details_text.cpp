#include "app/gui/panels/details_text.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/findings/tasks.h"
#include "app/gui/findings/wording.h"
#include "core/model/architecture.h"
#include "core/remap/lean_plan.h"
#include "core/tensor/key_path.h"
#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

namespace ckptscope::gui {
namespace {

class Describer {
public:
    Describer(const Picked& picked, const Advice* advice)
        : m_picked(picked), m_comparison(*picked.comparison), m_advice(advice)
    {
    }

    QList<TextRun> describe()
    {
        const Side side = m_picked.side;
        if (!m_picked.isKey()) {
            describeScope();
            return m_lines;
        }
        const auto weight = static_cast<size_t>(m_comparison.row(side, m_picked.row).weight);
        describeDamage(side, weight);
        if (!m_comparison.plan) {
            describeTensor(side, weight);
            return m_lines;
        }
        const Plan& plan = *m_comparison.plan;
        const std::vector<size_t> targets = side == Side::Model ? std::vector{weight} : plan.sources[weight].targets;
        describeStanding(weight, targets);
        constexpr size_t mostListed = 8;
        const std::vector<size_t> sources = side == Side::Model ? plan.targets[weight].sources : std::vector{weight};
        for (const size_t source : std::span(sources).first(std::min(sources.size(), mostListed))) {
            describeTensor(Side::Checkpoint, source);
        }
        if (m_advice && side == Side::Model && sources.empty() && m_advice->marks->proposals.contains(m_picked.row)) {
            const int first = m_advice->marks->proposals.at(m_picked.row).front();
            describeTensor(Side::Checkpoint, m_comparison.row(Side::Checkpoint, first).weight);
            m_lines.back().text.prepend(QObject::tr("Proposed · "));
        }
        for (const size_t target : std::span(targets).first(std::min(targets.size(), mostListed))) {
            if (plan.model) {
                describeTensor(Side::Model, target);
            }
        }
        for (const size_t target : std::span(targets).first(std::min(targets.size(), mostListed))) {
            describeChain(lastStageOf(plan, plan.targets[target]));
        }
        if (const size_t most = std::max(sources.size(), targets.size()); most > mostListed) {
            add(QObject::tr("%1 more are not listed.").arg(most - mostListed));
        }
        if (targets.empty()) {
            describeChain(lastStageOfSource(plan, weight));
        }
        return m_lines;
    }

private:
    void add(const QString& text, const QColor& colour = theme().muted, const QFont& font = {})
    {
        m_lines << TextRun{text, colour, font};
    }

    void describeScope()
    {
        const Side side = m_picked.side;
        const KeyTree& tree = *m_comparison.sides[side].tree;
        int64_t keys = 0;
        int64_t parameters = 0;
        Tally tally;
        for (const int row : m_picked.alike) {
            keys += tree[row].keys;
            parameters += tree[row].parameters;
            for (const size_t weight : tree.weightsUnder(row)) {
                if (const StatusSet statuses = m_comparison.rows[side][tree.rowOfWeight(weight)].statuses;
                    !statuses.empty()) {
                    ++tally[statuses.worst()];
                }
            }
        }
        const std::string kind = moduleClassAt(*m_comparison.sides[side].checkpoint, tree[m_picked.row].path);
        add(shown((kind.empty() ? "" : kind + " · ") + counted(keys, "key") + " · " + shortCount(parameters) +
                  " parameters"));
        if (const int partner = m_comparison.rows[side][m_picked.row].partner; partner > KeyTree::top) {
            add((side == Side::Model ? QObject::tr("In the checkpoint: ") : QObject::tr("In the model: ")) +
                    shown(m_comparison.row(opposite(side), partner).path),
                theme().text);
        }
        for (const Status status : allStatuses) {
            if (tally[status] > 0) {
                add(statusCount(status, tally[status]), theme().colourOf(status));
            }
        }
    }

    void describeDamage(Side side, size_t weight)
    {
        const std::string& key = m_comparison.sides[side].checkpoint->weights()[weight].key;
        for (const HealthEntry& entry :
             m_advice ? std::span(m_advice->examined.damage[side]) : std::span<const HealthEntry>()) {
            if (std::ranges::count(entry.keys, key) > 0) {
                add("✗ " + sentence(entry.text), theme().bad);
            }
        }
    }

    void describeStanding(size_t weight, const std::vector<size_t>& targets)
    {
        const Plan& plan = *m_comparison.plan;
        const bool isSource = m_picked.side == Side::Checkpoint;
        const Status status = isSource ? plan.sources[weight].status : plan.targets[weight].status;
        if (status != Status::Matched) {
            const std::string& reason = isSource ? plan.sources[weight].reason : plan.targets[weight].reason;
            add(statusText(status) + (reason.empty() ? "" : ": " + shown(reason)), theme().colourOf(status));
            if (const auto finding = m_advice ? findingAbout(*m_advice, m_picked) : std::nullopt) {
                add(sentence(m_advice->diagnosis.findings[*finding].why), theme().text);
            }
            return;
        }
        if (!m_advice || targets.empty()) {
            return;
        }
        const qsizetype before = m_lines.size();
        for (const Doubt& doubt : m_advice->verdict.open) {
            const bool isByRule =
                std::ranges::find_first_of(doubt.rules, plan.targets[targets[0]].rules) != doubt.rules.end();
            if ((isByRule || std::ranges::binary_search(doubt.targets, targets[0])) &&
                (doubt.about != damageDoubt || before == 0)) {
                add(isObserved(doubt) ? "✗ " + sentence(doubt.why) : "? " + titleOf(doubt),
                    isObserved(doubt) ? theme().bad : theme().surplus);
            }
        }
        if (m_lines.isEmpty() && plan.model) {
            const std::array words{QObject::tr("The name fits. The shape in the model is not known."),
                                   QObject::tr("✓ The name and the shape fit, which says nothing of the values."),
                                   m_advice->values.proof
                                       ? QObject::tr("✓ Samples of its values are equal or close to the model’s.")
                                       : QObject::tr("✓ In the example pair, these rules give the model’s tensor."),
                                   QObject::tr("✓ The outputs of both models depend on it, and agree.")};
            const Evidence evidence = m_advice->verdict.evidence[targets[0]];
            add(words.at(static_cast<size_t>(evidence)), evidence >= Evidence::Values ? theme().good : theme().text);
        }
    }

    void describeTensor(Side side, size_t index)
    {
        const Checkpoint& checkpoint = *m_comparison.sides[side].checkpoint;
        const NamedTensor& weight = checkpoint.weights()[index];
        const Recipe& tensor = *weight.tensor;
        const Provenance provenance = provenanceOf(tensor);
        QStringList parts{shown(weight.key), shown(typeText(tensor)),
                          tensor.hasShape() ? shown(shortBytes(tensor.byteSize())) : "",
                          shown(moduleClassAt(checkpoint, parentPath(weight.key)))};
        std::ranges::transform(provenance.notes, std::back_inserter(parts), shown);
        if (side == Side::Checkpoint && originOf(tensor) == Origin::Widened && tensor.presence() == Presence::Stored) {
            parts << QObject::tr("an fp32 export widens it");
        }
        std::vector<std::string> files;
        for (const std::filesystem::path path : provenance.files) {
            // Megatron's ranks differ only in their folders.
            files.push_back(path.filename() == "model_optim_rng.pt" ? path.parent_path().filename() : path.filename());
        }
        std::ranges::sort(files, naturalLess);
        if (provenance.pieces > 1 || (!files.empty() && checkpoint.contents().files.size() > 1)) {
            parts << (provenance.pieces > 1 ? QObject::tr("%1 pieces, ").arg(provenance.pieces) : "") +
                         QObject::tr("in ") + shown(listSome(files, 4));
        }
        std::vector<std::string> twins;
        for (const NamedTensor& other : checkpoint.weights()) {
            if (other.tensor == weight.tensor && other.key != weight.key) {
                twins.push_back(other.key);
            }
        }
        parts << (twins.empty() ? "" : QObject::tr("tied to ") + shown(listSome(twins)));
        parts.removeAll("");
        add((side == Side::Model ? QObject::tr("Model: ") : QObject::tr("Checkpoint: ")) + parts.join(" · "));
    }

    void describeChain(const StagePtr& stage)
    {
        bool isTensor = true;
        const auto words = [](const Rule& rule) { return ruleLine(rule).toStdString(); };
        for (const std::string& line :
             stage ? chainLinesWith(*m_comparison.plan, *stage, words) : std::vector<std::string>()) {
            add(shown(line), isTensor ? theme().text : theme().accent, isTensor ? keyFont() : QFont());
            isTensor = !isTensor;
        }
    }

    const Picked& m_picked;
    const Comparison& m_comparison;
    const Advice* m_advice;
    QList<TextRun> m_lines;
};

} // namespace

QList<TextRun> detailsOf(const Picked& picked, const Advice* advice)
{
    return picked.row == KeyTree::none ? QList<TextRun>() : Describer(picked, advice).describe();
}

} // namespace ckptscope::gui
