#include "app/gui/panels/details_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/formats/architecture.h"
#include "core/io/text.h"
#include "core/tensor/masters.h"

#include <QBoxLayout>
#include <QTextBlock>
#include <QTextEdit>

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
    const Checkpoint& checkpoint = *comparison.sides[side].checkpoint;
    if (const std::string kind = moduleClassAt(checkpoint, entry.isKey() ? parentPath(entry.path) : entry.path);
        !kind.empty()) {
        addLine((entry.isKey() ? tr("In a %1") : tr("A %1")).arg(shown(kind)));
    }
    if (!entry.isKey()) {
        describeScope(comparison, side, row);
        return;
    }
    describeTensor(checkpoint, comparison.weight(side, row));
    if (comparison.plan) {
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
    std::string line = typeText(tensor) + (tensor.hasShape() ? " · " + shortBytes(tensor.byteSize()) : "");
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
    const std::vector<size_t> targets = isSource ? plan.sources[weight].targets : std::vector{weight};
    constexpr size_t mostChains = 8;
    for (const size_t index : std::span(targets).first(std::min(targets.size(), mostChains))) {
        const Target& target = plan.targets[index];
        if (target.stage) {
            describeChain(plan, *target.stage);
        } else if (!isSource || target.status == Status::Conflict) {
            for (const size_t source : target.sources) {
                const NamedTensor& from = plan.checkpoint->weights()[source];
                addLine("← " + shown(from.key + "  " + typeText(*from.tensor)), theme().text, keyFont());
            }
        }
    }
    if (targets.size() > mostChains) {
        addLine(tr("It feeds %1 more keys.").arg(targets.size() - mostChains));
    }
    if (const SourceFate* fate = isSource ? &plan.sources[weight] : nullptr; fate && targets.empty() && fate->stage) {
        describeChain(plan, *fate->stage);
        addLine(tr("The model has no such key."));
    }
}

void DetailsPanel::describeChain(const Plan& plan, const Stage& stage)
{
    bool isTensor = true;
    for (const std::string& line : chainLines(plan, stage)) {
        addLine(shown(line), isTensor ? theme().text : theme().accent, isTensor ? keyFont() : font());
        isTensor = !isTensor;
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
