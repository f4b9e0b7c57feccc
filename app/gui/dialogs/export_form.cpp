#include "app/gui/dialogs/export_form.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "core/export/choice.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>

namespace ckptscope::gui {

ExportForm::ExportForm(PlanPtr plan)
    : m_plan(std::move(plan)),
      m_form(new QFormLayout(this)),
      m_output(new QLineEdit),
      m_format(new QComboBox),
      m_dtype(new QComboBox),
      m_shardSize(new QLineEdit("5GB")),
      m_round(new QCheckBox(tr("Round through &bf16, and stay fp32"))),
      m_wrap(new QComboBox),
      m_replace(new QCheckBox(tr("&Replace the existing output"))),
      m_strict(new QCheckBox(tr("Str&ict: do not export while a doubt is open"))),
      m_trustMasters(new QCheckBox(tr("&Go on with the master weights, though they disagree with their copies")))
{
    m_form->setContentsMargins(0, 0, 0, 0);
    addOutputRows();
    const auto isUnresolved = [](const Target& target) { return target.status != Status::Matched; };
    if (m_plan->model && std::ranges::any_of(m_plan->targets, isUnresolved)) {
        addUnresolvedRows();
    }
    connect(m_format, &QComboBox::activated, this, &ExportForm::followFormat);
    connect(m_output, &QLineEdit::textChanged, this, &ExportForm::followName);
    for (const QLineEdit* field : findChildren<QLineEdit*>()) {
        connect(field, &QLineEdit::textChanged, this, &ExportForm::changed);
    }
    for (const QComboBox* box : findChildren<QComboBox*>()) {
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::changed);
    }
    for (const QCheckBox* box : findChildren<QCheckBox*>()) {
        connect(box, &QCheckBox::toggled, this, &ExportForm::changed);
    }
    connect(this, &ExportForm::changed, this, &ExportForm::showRelevantRows);
    showRelevantRows();
    setOutputExists(false);
    setFocusProxy(m_output);
}

void ExportForm::addOutputRows()
{
    // Not beside the checkpoint, which is often in a cache or in someone else's run.
    const QString stem = fromPath(std::filesystem::path(m_plan->checkpoint->path()).stem());
    m_output->setText(QDir::current().filePath(stem + "-converted.safetensors"));
    m_output->setAccessibleName(tr("Output"));
    m_output->selectAll();
    for (const OutputWriter& writer : outputWriters()) {
        m_format->addItem(shown(writer.label), static_cast<int>(writer.format));
    }
    // In the order of their enums.
    m_dtype->addItems({"fp32", "bf16", "fp16", tr("As stored")});
    if (m_plan->model) {
        m_dtype->addItem(tr("As in the model"));
    }
    m_form->addRow(tr("Output"), withBrowse(m_output, [this] {
                       return QFileDialog::getSaveFileName(this, tr("Export To"), m_output->text(), {}, nullptr,
                                                           QFileDialog::DontConfirmOverwrite);
                   }));
    m_form->addRow(QString(), m_replace);
    m_form->addRow(tr("&Format"), m_format);
    m_form->addRow(tr("Largest &shard"), m_shardSize);
    m_wrap->addItems({tr("Nothing: the file is the state dict"), "{\"state_dict\": …}",
                      tr("A Lightning checkpoint, with epoch, step and hyperparameters")});
    m_form->addRow(tr("&Wrap in"), m_wrap);
    m_form->addRow(tr("Floating &type"), m_dtype);
    m_form->addRow(QString(), m_round);
    m_form->addRow(QString(), m_strict);
    m_form->addRow(QString(), m_trustMasters);
    m_form->setRowVisible(m_trustMasters, false);
}

void ExportForm::addUnresolvedRows()
{
    const bool hasValues = m_plan->model->hasValues();
    m_fillFromModel = new QCheckBox(hasValues ? tr("Fill them from the &model’s own file")
                                              : tr("Fill them from the model’s own file (this one has no values)"));
    m_fillFromModel->setEnabled(hasValues);
    // As the verdict in the window has it.
    const ExportOptions asItStands = optionsAsItStands(*m_plan);
    m_fillFromModel->setChecked(!asItStands.fill.empty());
    m_fillFile = new QLineEdit;
    m_fillFile->setPlaceholderText(tr("Fill the rest from another checkpoint"));
    m_fillFile->setAccessibleName(m_fillFile->placeholderText());
    m_allowPartial = new QCheckBox(tr("&Leave the rest out; loading then needs strict=False"));

    m_allowPartial->setChecked(asItStands.allowPartial);
    m_form->addRow(tr("Unresolved keys"), m_fillFromModel);
    m_form->addRow(QString(),
                   withBrowse(m_fillFile, [this] { return QFileDialog::getOpenFileName(this, tr("Fill From")); }));
    m_form->addRow(QString(), m_allowPartial);
}

OutputFormat ExportForm::format() const
{
    return static_cast<OutputFormat>(m_format->currentData().toInt());
}

void ExportForm::followFormat()
{
    std::filesystem::path path = typedPath(m_output);
    if (const auto implied = impliedFormat(path); implied && implied != format()) {
        path.replace_extension(writerOf(format()).endings.front());
        m_output->setText(fromPath(path));
    }
}

void ExportForm::followName()
{
    m_replace->setChecked(false); // leave to replace one file is not leave to replace the next
    if (const auto implied = impliedFormat(typedPath(m_output))) {
        m_format->setCurrentIndex(m_format->findData(static_cast<int>(*implied)));
    }
}

void ExportForm::showRelevantRows()
{
    m_form->setRowVisible(m_shardSize, writerOf(format()).isFolder);
    m_form->setRowVisible(m_wrap, writerOf(format()).canWrap);
    const auto dtype = static_cast<DTypeChoice>(m_dtype->currentIndex());
    m_form->setRowVisible(m_round, dtype != DTypeChoice::Bf16 && dtype != DTypeChoice::Fp16);
}

QVariantMap ExportForm::choices() const
{
    return {{"checkpoint", checkpointPath()},
            {"output", QFileInfo(fromPath(typedPath(m_output))).absoluteFilePath()},
            {"format", m_format->currentText()},
            {"dtype", m_dtype->currentText()},
            {"shard", m_shardSize->text()},
            {"wrap", m_wrap->currentText()},
            {"round", m_round->isChecked()},
            {"strict", m_strict->isChecked()},
            {"fill", m_fillFile ? m_fillFile->text() : QString()}};
}

QString ExportForm::checkpointPath() const
{
    return QFileInfo(fromPath(m_plan->checkpoint->path())).absoluteFilePath();
}

void ExportForm::restore(const QVariantMap& choices)
{
    if (choices.isEmpty()) {
        return;
    }
    const QFileInfo output(choices["output"].toString());
    m_strict->setChecked(choices["strict"].toBool());
    m_shardSize->setText(choices["shard"].toString());
    // Another checkpoint goes to the same folder in the same form, but nothing that changes values carries over to it.
    const bool isSame = choices["checkpoint"] == checkpointPath();
    m_output->setText(isSame                  ? output.filePath()
                      : output.dir().exists() ? output.dir().filePath(QFileInfo(m_output->text()).fileName())
                                              : m_output->text());
    m_format->setCurrentText(choices["format"].toString());
    m_wrap->setCurrentText(choices["wrap"].toString());
    if (isSame) {
        m_dtype->setCurrentText(choices["dtype"].toString());
        m_round->setChecked(choices["round"].toBool());
    } else {
        followFormat();
    }
    if (isSame && m_fillFile) {
        m_fillFile->setText(choices["fill"].toString());
    }
    m_output->selectAll();
}

void ExportForm::setOutputExists(bool exists)
{
    m_form->setRowVisible(m_replace, exists);
}

void ExportForm::offerToTrustMasters()
{
    m_form->setRowVisible(m_trustMasters, true);
}

ExportOptions ExportForm::options() const
{
    ExportOptions options{
        .output = typedPath(m_output), .format = format(), .dtype = static_cast<DTypeChoice>(m_dtype->currentIndex())};
    options.roundToBf16 = m_round->isChecked() && !m_round->isHidden();
    options.allowPartial = m_allowPartial && m_allowPartial->isChecked();
    options.wrap = writerOf(format()).canWrap ? static_cast<Wrap>(m_wrap->currentIndex()) : Wrap::None;
    options.strict = m_strict->isChecked();
    options.trustMasters = m_trustMasters->isChecked();
    options.ifExists = m_replace->isChecked() ? IfExists::Replace : IfExists::Refuse;
    if (writerOf(format()).isFolder) {
        options.maxShardBytes = parseByteSize(m_shardSize->text().toStdString());
    }
    if (m_fillFromModel && m_fillFromModel->isChecked()) {
        options.fill.push_back(m_plan->model);
    }
    return options;
}

std::optional<std::filesystem::path> ExportForm::fillPath() const
{
    return m_fillFile && !typedPath(m_fillFile).empty() ? std::optional(typedPath(m_fillFile)) : std::nullopt;
}

} // namespace ckptscope::gui
