#include "app/gui/panels/details_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/io/text.h"
#include "core/tensor/masters.h"

#include <QBoxLayout>
#include <QTextBlock>
#include <QTextEdit>

#include <set>

namespace ckptscope::gui {

DetailsPanel::DetailsPanel() : m_text(new QTextEdit)
{
    setObjectName("card");
    m_text->setObjectName("details");
    m_text->setAccessibleName(tr("Details of the selected row"));
    m_text->setReadOnly(true);
    m_text->setUndoRedoEnabled(false);
    m_text->setPlaceholderText(tr("Select a row for its details."));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 4, 4);
    layout->addWidget(m_text);
}

void DetailsPanel::showRow(const Comparison& comparison, Side side, int row)
{
    m_text->clear();
    if (row == KeyTree::none) {
        return;
    }
    const KeyTree::Row& entry = comparison.row(side, row);
    QFont heading = keyFont();
    heading.setBold(true);
    addLine(shown(entry.path), theme().text, heading);
    if (!entry.isKey()) {
        describeScope(comparison, side, row);
        return;
    }
    describeTensor(*comparison.sides[side].checkpoint, comparison.weight(side, row));
    if (!comparison.rows[side][row].statuses.empty() || (comparison.plan && side == Side::Checkpoint)) {
        describeFate(*comparison.plan, side, entry.weight);
    }
}

void DetailsPanel::describeScope(const Comparison& comparison, Side side, int row)
{
    const KeyTree& tree = *comparison.sides[side].tree;
    addLine(shown(counted(tree[row].keys, "key") + " · " + shortCount(tree[row].parameters) + " parameters"));
    Tally tally;
    for (const size_t weight : tree.weightsUnder(row)) {
        if (const StatusSet statuses = comparison.rows[side][tree.rowOfWeight(weight)].statuses; !statuses.empty()) {
            ++tally[statuses.worst()];
        }
    }
    for (const Status status : allStatuses) {
        if (tally[status] > 0) {
            addLine(statusCount(status, tally[status]), theme().colourOf(status), font());
        }
    }
}

void DetailsPanel::describeTensor(const Checkpoint& checkpoint, const NamedTensor& weight)
{
    const Recipe& tensor = *weight.tensor;
    const Provenance provenance = provenanceOf(tensor);
    std::string line = typeText(tensor) + " · " + shortBytes(tensor.byteSize());
    for (const std::string& note : provenance.notes) {
        line += " · " + note;
    }
    addLine(shown(line) + (originOf(tensor) == Origin::Widened && tensor.presence() == Presence::Stored
                               ? tr(" · an fp32 export widens it")
                               : ""));
    if (!provenance.files.empty()) {
        std::vector<std::string> names;
        for (const std::string& file : provenance.files) {
            // Megatron's ranks differ only in their folders.
            const std::filesystem::path path(file);
            names.push_back(path.filename() == "model_optim_rng.pt" ? path.parent_path().filename() : path.filename());
        }
        std::ranges::sort(names, naturalLess);
        const QString files = shown(listSome(names, 4));
        addLine(provenance.pieces > 1 ? tr("%1 pieces, in %2").arg(provenance.pieces).arg(files)
                                      : tr("In %1").arg(files));
    }
    std::vector<std::string> twins;
    for (const NamedTensor& other : checkpoint.weights()) {
        if (other.tensor == weight.tensor && other.key != weight.key) {
            twins.push_back(other.key);
        }
    }
    if (!twins.empty()) {
        addLine(tr("Tied to %1").arg(shown(listSome(twins))));
    }
}

void DetailsPanel::describeFate(const Plan& plan, Side side, size_t weight)
{
    const bool isSource = side == Side::Checkpoint;
    const Status status = isSource ? plan.sources[weight].status : plan.targets[weight].status;
    const std::string& reason = isSource ? plan.sources[weight].reason : plan.targets[weight].reason;
    if (plan.model || status != Status::Matched) {
        addLine(shown(namesOf(status).symbol) + " " + shown(namesOf(status).label) +
                    (reason.empty() ? "" : ": " + shown(reason)),
                theme().colourOf(status), font());
    }
    const std::vector<size_t>& ownRules = isSource ? plan.sources[weight].rules : plan.targets[weight].rules;
    std::set<size_t> rules(ownRules.begin(), ownRules.end());
    if (isSource) {
        const SourceFate& fate = plan.sources[weight];
        for (const size_t target : fate.targets) {
            if (plan.model || plan.targets[target].key != plan.sourceKey(weight)) {
                addLine("→ " + shown(plan.targets[target].key), theme().text, keyFont());
            }
            rules.insert(plan.targets[target].rules.begin(), plan.targets[target].rules.end());
        }
        if (fate.targets.empty() && fate.finalKey && !fate.rules.empty()) {
            addLine(tr("The rules rename it to %1, which the model lacks").arg(shown(*fate.finalKey)));
        }
    } else {
        for (const size_t source : plan.targets[weight].sources) {
            const NamedTensor& from = plan.checkpoint->weights()[source];
            addLine("← " + shown(from.key + "  " + typeText(*from.tensor)), theme().text, keyFont());
        }
    }
    for (const size_t rule : rules) {
        addLine(tr("Rule %1: %2").arg(rule + 1).arg(ruleLine(plan.rules[rule])));
    }
}

void DetailsPanel::addLine(const QString& text)
{
    addLine(text, theme().muted, font());
}

void DetailsPanel::addLine(const QString& text, const QColor& colour, const QFont& font)
{
    QTextCursor cursor(m_text->document());
    cursor.movePosition(QTextCursor::End);
    if (!cursor.atStart()) {
        QTextBlockFormat spaced;
        spaced.setTopMargin(4);
        cursor.insertBlock(spaced);
    }
    QTextCharFormat format;
    format.setFont(font);
    format.setForeground(colour);
    cursor.insertText(text, format);
}

} // namespace ckptscope::gui
