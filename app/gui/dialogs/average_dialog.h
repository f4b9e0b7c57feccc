#pragma once

#include "app/gui/document/document.h"
#include "core/remap/averaging.h"

#include <QDialog>

class QLabel;
class QPushButton;
class QTreeWidget;

namespace ckptscope::gui {

/// Chooses the steps and files that the checkpoint is averaged with, and adds the rules for that.
class AverageDialog : public QDialog {
    Q_OBJECT

public:
    /// A checkpoint is open.
    AverageDialog(Document& document, QWidget* parent);

    void addFile(const QString& path);
    void accept() override;

private:
    void addMember(const QString& title, const AveragedMember& member, bool isChosen);
    std::vector<int> chosenLines() const;
    /// Empty for the mean. Throws an Error if some are given and not all are numbers.
    std::vector<double> weights() const;
    void refresh();

    Document& m_document;
    /// One for each line. The first is the checkpoint itself.
    std::vector<AveragedMember> m_members;
    QTreeWidget* m_list;
    QLabel* m_outcome;
    QPushButton* m_ok = nullptr;
};

} // namespace ckptscope::gui
