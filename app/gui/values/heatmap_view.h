#pragma once

#include "app/gui/values/colour_scale.h"
#include "app/gui/values/surveyor.h"

#include <QWidget>

namespace ckptscope::gui {

/// A tensor as a picture, with its scale and the value under the cursor. Zooming reads just the region in view.
class HeatmapView : public QWidget {
    Q_OBJECT

public:
    explicit HeatmapView(const QString& accessibleName);

    /// Starts a survey of the tensor, which may be null.
    void setTensor(const Tensor& tensor, bool withStatistics);
    /// Of the whole tensor.
    const Surveyor* surveyor() const { return m_whole; }
    const Region& region() const { return m_region; }
    bool isReading() const { return m_whole->isRunning() || m_detail->isRunning() || m_detailTimer.isActive(); }
    void setLogarithmic(bool isOn);
    void setPlaceholder(const QString& text) { m_placeholder = text; }
    /// About the cursor. A factor below 1 zooms in.
    void zoom(double factor);
    void showAll();

    QSize sizeHint() const override { return {160, 90}; }
    QSize minimumSizeHint() const override { return {60, 40}; }

signals:
    /// By a double click or Enter; in the flattened tensor.
    void elementChosen(int64_t place);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// The finest there is of the region.
    const Heatmap& best() const;
    QRect picture() const;
    Extent mostCells() const;
    QRectF placeOf(const Region& part) const;
    /// The cell under the cursor and its elements, if it has been read.
    std::optional<std::pair<Heatmap::Cell, Region>> pointedCell() const;
    void paintMap(QPainter& painter, const Heatmap& heatmap, const ColourScale& scale) const;
    void moveTo(Region region);
    void moveCursor(Extent cells);
    void refresh();

    QString m_placeholder;
    Tensor m_tensor;
    Extent m_matrix;
    Region m_region;
    std::optional<Extent> m_cursor;
    bool m_isLogarithmic = false;
    QPointF m_pressPosition;
    Extent m_pressStart;
    Surveyor* m_whole;
    Surveyor* m_detail;
    QTimer m_detailTimer;
};

} // namespace ckptscope::gui
