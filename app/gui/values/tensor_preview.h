#pragma once

#include "app/gui/document/picked.h"

#include <QWidget>

namespace ckptscope::gui {

class ElidedLabel;
class Surveyor;

/// A small histogram and summary of one tensor. It hides while it has none.
class TensorPreview : public QWidget {
    Q_OBJECT

public:
    TensorPreview();

    void setSubject(const Subject& subject);

signals:
    void inspectionWanted();
    void foundNonFinite(int64_t nans, int64_t infinities);

private:
    Tensor m_shown;
    ElidedLabel* m_role;
    Surveyor* m_surveyor;
};

} // namespace ckptscope::gui
