#include "app/gui/dialogs/open_dialog.h"

#include "app/gui/common/text.h"
#include "app/gui/dialogs/place_dialog.h"
#include "core/formats/table.h"
#include "core/places/place.h"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>

namespace ckptscope::gui {
namespace {

QStringList formatFilters()
{
    // All files come first: formats are told by content, and checkpoints have every ending.
    QStringList filters{QFileDialog::tr("All files (*)")};
    for (const Format& format : allFormats()) {
        QStringList patterns;
        for (const std::string_view ending : format.endings) {
            patterns << "*" + shown(ending);
        }
        if (!patterns.isEmpty()) {
            filters << QString("%1 (%2)").arg(shown(format.name), patterns.join(' '));
        }
    }
    return filters;
}

/// Open takes whatever is selected or typed, or else the folder that is shown. A double click enters a folder.
class OpenDialog : public QFileDialog {
public:
    OpenDialog(QWidget* parent, const QString& title, const QString& startFolder)
    {
        setParent(parent, windowFlags());
        setOptions(DontUseNativeDialog | DontResolveSymlinks | ReadOnly);
        setFileMode(ExistingFile);
        setNameFilters(formatFilters());
        setWindowTitle(title);
        setDirectory(hasScheme(toPath(startFolder)) ? QDir::currentPath() : startFolder);
        setLabelText(FileName, tr("File or &folder:"));
        auto* buttons = findChild<QDialogButtonBox*>();
        QPushButton* folder = buttons->addButton(tr("Open &This Folder"), QDialogButtonBox::ActionRole);
        folder->setAutoDefault(false);
        connect(folder, &QPushButton::clicked, this, [this] { choose(directory().absolutePath()); });
        QPushButton* remote = buttons->addButton(tr("Open &from…"), QDialogButtonBox::ActionRole);
        remote->setAutoDefault(false);
        connect(remote, &QPushButton::clicked, this, [this, title, startFolder] {
            if (const QString place = askForPlace(this, title, startFolder); !place.isEmpty()) {
                choose(place);
            }
        });
    }

    QString chosen;

    void accept() override
    {
        const QString name = expandedPath(findChild<QLineEdit*>("fileNameEdit")->text());
        // A slash at the end asks to look inside.
        const QString path = name.isEmpty() ? selectedFiles().value(0) : directory().absoluteFilePath(name);
        if (hasScheme(toPath(name))) {
            choose(name);
        } else if (QFileInfo::exists(path) && !name.endsWith('/') && name != "..") {
            choose(path);
        } else {
            QFileDialog::accept();
        }
    }

private:
    void choose(const QString& path)
    {
        chosen = path;
        done(Accepted);
    }
};

} // namespace

QString askForFileOrFolder(QWidget* parent, const QString& title, const QString& startFolder)
{
    OpenDialog dialog(parent, title, startFolder);
    if (dialog.exec() != QDialog::Accepted) {
        return {};
    }
    return dialog.chosen.isEmpty() ? dialog.selectedFiles().value(0) : dialog.chosen;
}

} // namespace ckptscope::gui
