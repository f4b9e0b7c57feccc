#pragma once

#include <QWidget>

namespace ckptscope::gui {

/// Bars with a caption at each end. Pointing at one puts its own caption there instead.
class BarPlot : public QWidget {
    Q_OBJECT

public:
    struct Bar {
        /// Any bar above zero can be seen. An infinite one is red, and taller than all others.
        double height = 0;
        QString caption{};
    };

    explicit BarPlot(const QString& accessibleName);

    void setBars(std::vector<Bar> bars, const QString& left, const QString& right);
    const std::vector<Bar>& bars() const { return m_bars; }
    void setLogarithmic(bool isOn);
    /// Outlines a bar; -1 for none.
    void setCurrent(int bar);
    QSize sizeHint() const override { return {160, 90}; }
    QSize minimumSizeHint() const override { return {60, 40}; }

signals:
    void chosen(int bar);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    int barAt(double x) const;

    std::vector<Bar> m_bars;
    QString m_left;
    QString m_right;
    bool m_isLogarithmic = false;
    int m_pointed = -1;
    int m_current = -1;
};

} // namespace ckptscope::gui
