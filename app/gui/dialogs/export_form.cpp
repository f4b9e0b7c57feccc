#include "app/gui/dialogs/export_form.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/export_site.h"
#include "app/gui/dialogs/open_dialog.h"
#include "core/export/choice.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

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
      m_resume(new QCheckBox(tr("Res&ume: go on from an unfinished export, and keep this one if it stops"))),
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
    offerToResume(false);
    setFocusProxy(m_output);
}

void ExportForm::suggestOutput()
{
    // Not beside the checkpoint, which is often in a cache or in someone else's run.
    const QString name = fromPath(std::filesystem::path(m_plan->checkpoint->path()).stem()) + "-converted.safetensors";
    m_output->setText(hostRequest() ? "~/" + name : QDir::current().filePath(name));
    m_browse->setVisible(!hostRequest());
}

void ExportForm::addOutputRows()
{
    if (const auto host = hostOf(*m_plan)) {
        m_site = new ExportSite(shown(host->store));
        m_form->addRow(tr("Ru&n on"), m_site);
        connect(m_site, &ExportSite::moved, this, &ExportForm::suggestOutput);
    }
    m_output->setPlaceholderText(tr("A file, a folder, or s3://bucket/key"));
    m_output->setAccessibleName(tr("Output"));
    for (const OutputWriter& writer : outputWriters()) {
        m_format->addItem(shown(writer.label), static_cast<int>(writer.format));
    }
    // In the order of their enums.
    m_dtype->addItems({"fp32", "bf16", "fp16", tr("As stored")});
    if (m_plan->model) {
        m_dtype->addItem(tr("As in the model"));
    }
    m_browse = browseButton(m_output, [this] {
        return QFileDialog::getSaveFileName(this, tr("Export To"), m_output->text(), {}, nullptr,
                                            QFileDialog::DontConfirmOverwrite);
    });
    auto* output = new QHBoxLayout;
    output->addWidget(m_output, 1);
    output->addWidget(m_browse);
    m_form->addRow(tr("Output"), output);
    suggestOutput();
    m_output->selectAll();
    m_form->addRow(QString(), m_replace);
    m_form->addRow(QString(), m_resume);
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
    m_form->addRow(QString(), withBrowse(m_fillFile, [this] { return askForFileOrFolder(this, tr("Fill From"), {}); }));
    m_form->addRow(QString(), m_allowPartial);
}

OutputFormat ExportForm::format() const
{
    return static_cast<OutputFormat>(m_format->currentData().toInt());
}

void ExportForm::followFormat()
{
    std::filesystem::path path = outputPath();
    if (const auto implied = impliedFormat(path); implied && implied != format()) {
        path.replace_extension(writerOf(format()).endings.front());
        m_output->setText(fromPath(path));
    }
}

void ExportForm::followName()
{
    m_replace->setChecked(false); // leave to replace one file is not leave to replace the next
    const auto implied = impliedFormat(typedPath(m_output));
    if (implied && !(implied == OutputFormat::Folder && writerOf(format()).isFolder)) { // any folder may lack an ending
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
            {"output", hostRequest() || hasScheme(outputPath()) ? fromPath(outputPath())
                                                                : QFileInfo(fromPath(outputPath())).absoluteFilePath()},
            {"site", m_site ? m_site->choices() : QVariantMap()},
            {"onHost", hostRequest().has_value()},
            {"format", m_format->currentText()},
            {"dtype", m_dtype->currentText()},
            {"shard", m_shardSize->text()},
            {"wrap", m_wrap->currentText()},
            {"round", m_round->isChecked()},
            {"strict", m_strict->isChecked()},
            {"fill", !m_fillFile                        ? QString()
                     : hasScheme(typedPath(m_fillFile)) ? wholePathText(m_fillFile->text())
                                                        : m_fillFile->text()}};
}

QString ExportForm::checkpointPath() const
{
    return wholePathText(fromPath(m_plan->checkpoint->path()));
}

void ExportForm::restore(const QVariantMap& choices)
{
    if (choices.isEmpty()) {
        return;
    }
    const QFileInfo output(choices["output"].toString());
    if (m_site) {
        m_site->restore(choices["site"].toMap());
    }
    m_strict->setChecked(choices["strict"].toBool());
    m_shardSize->setText(choices["shard"].toString());
    // Another checkpoint goes to the same folder in the same form, but nothing that changes values carries over to it.
    const bool isSame = choices["checkpoint"] == checkpointPath();
    const bool isRemote = hostRequest() ? choices["onHost"].toBool() : hasScheme(toPath(choices["output"].toString()));
    if (isSame) {
        m_output->setText(choices["output"].toString());
    } else if (isRemote || (!hostRequest() && !choices["onHost"].toBool() && output.dir().exists())) {
        m_output->setText(fromPath(toPath(choices["output"].toString()).replace_filename(outputPath().filename())));
    }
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

void ExportForm::offerToResume(bool isOffered)
{
    m_form->setRowVisible(m_resume, isOffered || m_resume->isChecked());
}

std::optional<HostExport> ExportForm::hostRequest() const
{
    return m_site ? m_site->request() : std::nullopt;
}

bool ExportForm::namesRemotePlace() const
{
    return hostRequest() || hasScheme(outputPath()) || (m_fillFile && m_fillFile->text().contains(':'));
}

std::filesystem::path ExportForm::outputPath() const
{
    return hostRequest() ? toPath(m_output->text().trimmed()) : typedPath(m_output); // ~ is the host's to expand
}

void ExportForm::offerToTrustMasters()
{
    m_form->setRowVisible(m_trustMasters, true);
}

ExportOptions ExportForm::options() const
{
    ExportOptions options{
        .output = outputPath(), .format = format(), .dtype = static_cast<DTypeChoice>(m_dtype->currentIndex())};
    options.roundToBf16 = m_round->isChecked() && !m_round->isHidden();
    options.allowPartial = m_allowPartial && m_allowPartial->isChecked();
    options.wrap = writerOf(format()).canWrap ? static_cast<Wrap>(m_wrap->currentIndex()) : Wrap::None;
    options.resume = m_resume->isChecked();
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
