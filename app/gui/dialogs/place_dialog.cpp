#include "app/gui/dialogs/place_dialog.h"

#include "app/gui/common/background.h"
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/session/settings.h"
#include "core/io/error.h"
#include "core/io/folder.h"
#include "core/places/place.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QDialog>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QStyle>
#include <QTreeWidget>

#include <algorithm>

namespace ckptscope::gui {
namespace {

struct PlaceEntry {
    QString name;
    QString place;
    bool isFolder = false;
    /// Empty for a folder.
    QString size{};
};

struct PlaceListing {
    QString place;
    bool isFile = false;
    /// Empty at the top.
    QString above{};
    std::vector<PlaceEntry> entries{};
    int64_t leftOff = 0;
};

QString sizeText(const Folder& folder, const std::string& name)
{
    try {
        return folder.hasFile(name) ? shown(shortBytes(folder.open(name)->size())) : QString();
    } catch (const Error&) {
        return {}; // opening it says why
    }
}

PlaceListing listingAt(const std::filesystem::path& place)
{
    constexpr size_t mostShown = 5000;
    const Location location = locate(place);
    PlaceListing listing{fromPath(location.path()), !location.file.empty()};
    if (listing.isFile) {
        return listing;
    }
    const Folder& folder = *location.folder;
    listing.above = folder.parent() ? fromPath(folder.parent()->path()) : QString();
    std::vector<std::string> names = folder.list();
    std::ranges::sort(names, naturalLess);
    std::ranges::stable_partition(names, [&folder](const std::string& name) { return folder.hasFolder(name); });
    listing.leftOff = std::max<int64_t>(std::ssize(names) - mostShown, 0);
    for (const std::string& name : std::span(names).first(names.size() - listing.leftOff)) {
        listing.entries.push_back(
            {shown(name), fromPath(folder.pathOf(name)), folder.hasFolder(name), sizeText(folder, name)});
    }
    return listing;
}

class PlaceDialog : public QDialog {
public:
    PlaceDialog(QWidget* parent, const QString& title, const QString& start) : QDialog(parent)
    {
        setWindowTitle(title);
        resize(720, 480);
        m_address->setAccessibleName(tr("Place"));
        m_address->setPlaceholderText("host:/path    s3://bucket/run    org/model    https://…");
        m_status->setAccessibleName(tr("State of the place"));
        m_problem->setAccessibleName(tr("Why the place did not open"));
        styleAsList(m_list, tr("Files"), {tr("Name"), tr("Size")});
        m_list->header()->setStretchLastSection(false);
        m_list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
        createLayout();

        connect(m_address, &QLineEdit::textEdited, this, [this] {
            m_job.cancel();
            m_list->clearSelection();
        });
        connect(m_address, &QLineEdit::textChanged, this, &PlaceDialog::refreshOpen);
        connect(m_list, &QTreeWidget::itemSelectionChanged, this, &PlaceDialog::refreshOpen);
        connect(m_list, &QTreeWidget::itemDoubleClicked, this, [this](const QTreeWidgetItem* item) { enter(*item); });
        connect(m_up, &QPushButton::clicked, this,
                [this] { m_listing.above.isEmpty() ? showRecent() : goTo(m_listing.above); });
        showRecent();
        if (hasScheme(toPath(start)) && start.count('/') > 2 && !start.startsWith("hf:") && !start.startsWith("http")) {
            goTo(start);
        }
    }

    QString chosen;

    void accept() override
    {
        const QList<QTreeWidgetItem*> selected = m_list->selectedItems();
        chosen = selected.isEmpty() ? typedPlace() : entryOf(*selected[0]).place;
        QDialog::accept();
    }

protected:
    /// Enter looks inside what was typed or selected, and opens the folder that is shown already.
    void keyPressEvent(QKeyEvent* event) override
    {
        const QList<QTreeWidgetItem*> selected = m_list->selectedItems();
        const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
        if (isEnter && m_list->hasFocus() && !selected.isEmpty()) {
            enter(*selected[0]);
        } else if (isEnter && m_address->hasFocus() && typedPlace() != m_listing.place) {
            goTo(typedPlace());
        } else {
            QDialog::keyPressEvent(event);
        }
    }

private:
    void createLayout()
    {
        auto* go = new QPushButton(tr("&Browse"));
        go->setAutoDefault(false);
        m_up->setAutoDefault(false);
        connect(go, &QPushButton::clicked, this, [this] { goTo(typedPlace()); });
        auto* row = new QHBoxLayout;
        row->addWidget(m_address, 1);
        row->addWidget(go);
        row->addWidget(m_up);

        auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
        buttons->addButton(m_open, QDialogButtonBox::AcceptRole);
        m_open->setProperty("primary", true);
        connect(buttons, &QDialogButtonBox::accepted, this, &PlaceDialog::accept);
        connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);

        auto* layout = new QVBoxLayout(this);
        layout->addLayout(row);
        layout->addWidget(m_problem);
        layout->addWidget(m_status);
        layout->addWidget(m_list, 1);
        layout->addWidget(buttons);
        m_open->setDefault(true);
    }

    /// Here, a bare org/name is a model on the Hub.
    QString typedPlace() const
    {
        static const QRegularExpression hubName(R"(^\w[\w.-]*/\w[^:]*$)");
        const QString text = expandedPath(m_address->text().trimmed());
        return hubName.match(text).hasMatch() ? "hf://" + text : text;
    }

    const PlaceEntry& entryOf(const QTreeWidgetItem& item) const
    {
        return m_listing.entries[item.data(0, Qt::UserRole).toInt()];
    }

    void enter(const QTreeWidgetItem& item)
    {
        if (const PlaceEntry entry = entryOf(item); entry.isFolder) {
            goTo(entry.place);
        } else {
            chosen = entry.place;
            QDialog::accept();
        }
    }

    void goTo(const QString& place)
    {
        if (place.isEmpty()) {
            return showRecent();
        }
        m_address->setText(place);
        m_list->clearSelection();
        showMessage(m_problem, {});
        showMessage(m_status, tr("Connecting…"));
        m_job.start([path = toPath(place)] { return listingAt(path); },
                    [this](const PlaceListing& listing) {
                        if (listing.isFile) {
                            chosen = listing.place;
                            return QDialog::accept();
                        }
                        showListing(
                            listing,
                            listing.leftOff > 0
                                ? tr("%1 more are not shown. Type a name to open it.").arg(listing.leftOff)
                                : tr("Open this folder, or choose something in it. Only what is needed is read."));
                    },
                    [this](const std::exception& error) {
                        showMessage(m_status, {});
                        showMessage(m_problem, failureText(error));
                    });
    }

    void showRecent()
    {
        m_job.cancel();
        PlaceListing recent;
        for (const QString& place : recentPlaces()) {
            recent.entries.push_back({shown(toPath(place).native()), place, true});
        }
        showListing(recent,
                    recent.entries.empty()
                        ? tr("Type an ssh host with its path, a bucket, a model on the Hub or a URL, and press Enter.")
                        : tr("Type a place and press Enter, or choose a recent one."));
    }

    void showListing(const PlaceListing& listing, const QString& status)
    {
        m_list->clear();
        m_listing = listing;
        m_address->setText(listing.place);
        m_up->setEnabled(!listing.place.isEmpty());
        showMessage(m_problem, {});
        showMessage(m_status, status);
        for (int row = 0; const PlaceEntry& entry : listing.entries) {
            auto* item = new QTreeWidgetItem(m_list, {entry.name, entry.size});
            item->setIcon(0, style()->standardIcon(entry.isFolder ? QStyle::SP_DirIcon : QStyle::SP_FileIcon));
            item->setData(0, Qt::UserRole, row++);
        }
        refreshOpen();
    }

    void refreshOpen()
    {
        const bool isSelected = !m_list->selectedItems().isEmpty();
        m_open->setEnabled(isSelected || !typedPlace().isEmpty());
        m_open->setText(!isSelected && !m_listing.place.isEmpty() && typedPlace() == m_listing.place
                            ? tr("&Open This Folder")
                            : tr("&Open"));
    }

    QLineEdit* m_address = new QLineEdit;
    QPushButton* m_up = new QPushButton(tr("&Up"));
    QPushButton* m_open = new QPushButton;
    QLabel* m_problem = messageLabel("bad");
    QLabel* m_status = messageLabel("muted");
    QTreeWidget* m_list = new QTreeWidget;
    PlaceListing m_listing;
    LatestJob m_job;
};

} // namespace

QString askForPlace(QWidget* parent, const QString& title, const QString& start)
{
    PlaceDialog dialog(parent, title, start);
    return dialog.exec() == QDialog::Accepted ? dialog.chosen : QString();
}

} // namespace ckptscope::gui
