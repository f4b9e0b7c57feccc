#include "app/gui/panels/details_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/values/tensor_preview.h"
#include "core/model/architecture.h"
#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <QTextBlock>
#include <QTextEdit>

namespace ckptscope::gui {
namespace {

/// "3" for "layers.3.mlp.0" in "layers.{0-31}.mlp.0".
QString foldedNumbers(const std::string& key, const std::string& foldedName)
{
    const auto segments = split(key, '.');
    const auto folded = split(foldedName, '.');
    QStringList numbers;
    for (size_t i = 0; i < std::min(segments.size(), folded.size()); ++i) {
        if (segments[i] != folded[i]) {
            numbers << shown(segments[i]);
        }
    }
    return numbers.join(", ");
}

} // namespace

DetailsPanel::DetailsPanel()
    : m_title(new ElidedLabel("title", Qt::ElideLeft)),
      m_layers(new QComboBox),
      m_inspect(new QPushButton(tr("Inspect…"))),
      m_text(new QTextEdit),
      m_preview(new TensorPreview)
{
    setObjectName("card");
    m_text->setObjectName("details");
    m_text->setAccessibleName(tr("Details of the selected row"));
    m_text->setReadOnly(true);
    m_text->setUndoRedoEnabled(false);
    m_text->setPlaceholderText(tr("Select a row for its details."));
    m_text->setMinimumHeight(fontMetrics().height() * 2);
    m_text->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    m_title->setAccessibleName(tr("Selected row"));
    m_layers->setAccessibleName(tr("Which of the folded keys"));
    m_layers->setToolTip(m_layers->accessibleName());
    m_layers->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    m_inspect->setObjectName("small");
    auto* top = new QHBoxLayout;
    top->setContentsMargins(4, 0, 0, 0);
    top->addWidget(m_title, 1);
    top->addWidget(m_layers);
    top->addWidget(m_inspect);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 4, 4);
    layout->setSpacing(2);
    layout->addLayout(top);
    layout->addWidget(m_text, 2);
    layout->addWidget(m_preview, 3);

    connect(m_inspect, &QPushButton::clicked, this, &DetailsPanel::inspectionWanted);
    connect(m_preview, &TensorPreview::inspectionWanted, this, &DetailsPanel::inspectionWanted);
    connect(
        m_layers, &QComboBox::activated, this, [this] { emit rowChosen(m_side, m_layers->currentData().toInt()); },
        Qt::QueuedConnection);
    showRow({}, false);
}

void DetailsPanel::showTitle(const Picked& picked)
{
    constexpr size_t mostListed = 1000;
    const bool hasChoice = picked.isKey() && picked.alike.size() > 1;
    m_side = picked.side;
    m_title->setFullText(
        shown(picked.isKey() ? picked.comparison->row(picked.side, picked.row).path : picked.foldedName));
    m_title->setVisible(picked.row != KeyTree::none);
    m_layers->setVisible(hasChoice);
    m_layers->clear();
    for (size_t i = 0; hasChoice && i < picked.alike.size(); ++i) {
        if (const int row = picked.alike[i]; i < mostListed || row == picked.row) {
            m_layers->addItem(foldedNumbers(picked.comparison->row(picked.side, row).path, picked.foldedName), row);
        }
    }
    m_layers->setCurrentIndex(m_layers->findData(picked.row));
}

void DetailsPanel::showRow(const Picked& picked, bool withValues)
{
    const Comparison& comparison = *picked.comparison;
    const Side side = picked.side;
    const int row = picked.row;
    showTitle(picked);
    m_preview->setPicked(withValues ? picked : Picked());
    m_inspect->setVisible(!m_preview->isHidden());
    m_text->clear();
    if (row == KeyTree::none) {
        return;
    }
    const KeyTree::Row& entry = comparison.row(side, row);
    const Checkpoint& checkpoint = *comparison.sides[side].checkpoint;
    if (const std::string kind = moduleClassAt(checkpoint, entry.isKey() ? parentPath(entry.path) : entry.path);
        !kind.empty()) {
        addLine((entry.isKey() ? tr("In a %1") : tr("A %1")).arg(shown(kind)));
    }
    if (!entry.isKey()) {
        describeScope(picked);
        return;
    }
    describeTensor(checkpoint, comparison.weight(side, row));
    if (comparison.plan) {
        describeFate(*comparison.plan, side, entry.weight);
    }
}

void DetailsPanel::describeScope(const Picked& picked)
{
    const KeyTree& tree = *picked.comparison->sides[picked.side].tree;
    int64_t keys = 0;
    int64_t parameters = 0;
    Tally tally;
    for (const int row : picked.alike) {
        keys += tree[row].keys;
        parameters += tree[row].parameters;
        for (const size_t weight : tree.weightsUnder(row)) {
            if (const StatusSet statuses = picked.comparison->rows[picked.side][tree.rowOfWeight(weight)].statuses;
                !statuses.empty()) {
                ++tally[statuses.worst()];
            }
        }
    }
    addLine(shown(counted(keys, "key") + " · " + shortCount(parameters) + " parameters"));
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
        addLine(statusText(status) + (reason.empty() ? "" : ": " + shown(reason)), theme().colourOf(status), font());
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
