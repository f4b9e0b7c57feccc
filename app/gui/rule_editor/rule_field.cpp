#include "app/gui/rule_editor/rule_field.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/open_dialog.h"
#include "core/remap/funasr.h"
#include "core/remap/rule_json.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QCompleter>
#include <QCoreApplication>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

using Type = FieldSpec::Type;

QString nameOf(const FieldSpec& spec)
{
    return shown(spec.label).remove('&');
}

QString textOf(const Json& value)
{
    if (value.is_array()) {
        QStringList items;
        std::ranges::transform(value, std::back_inserter(items), textOf);
        return items.isEmpty() ? "scalar" : items.join(", ");
    }
    return QString::fromStdString(value.is_null()     ? ""
                                  : value.is_string() ? value.get<std::string>()
                                                      : inlineJson(value));
}

Json numberIn(const QString& text)
{
    bool isWhole = false;
    bool isReal = false;
    const qlonglong whole = text.toLongLong(&isWhole);
    const double real = text.toDouble(&isReal);
    return isWhole ? Json(whole) : isReal && std::isfinite(real) ? Json(real) : Json(text.toStdString());
}

/// Enter with no completion chosen is meant for the dialog, and would otherwise only close the list.
class KeyCompleter : public QCompleter {
public:
    using QCompleter::QCompleter;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override
    {
        const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
        if ((key == Qt::Key_Return || key == Qt::Key_Enter) && watched == popup() &&
            !popup()->currentIndex().isValid()) {
            popup()->hide();
            return QCoreApplication::sendEvent(widget()->window(), event);
        }
        return QCompleter::eventFilter(watched, event);
    }
};

QLineEdit* lineEdit(const FieldSpec& spec, QAbstractItemModel* completions)
{
    auto* edit = new QLineEdit;
    edit->setPlaceholderText(shown(spec.hint));
    edit->setAccessibleName(nameOf(spec));
    if (completions) {
        auto* completer = new KeyCompleter(completions, edit);
        completer->setFilterMode(Qt::MatchContains);
        completer->setMaxVisibleItems(10);
        completer->popup()->setFont(keyFont());
        edit->setCompleter(completer);
        edit->setFont(keyFont());
    }
    return edit;
}

/// A field that is one control.
template <typename Control>
class Simple : public RuleField {
protected:
    template <typename Signal>
    Simple(Control* control, Signal signal) : m_control(control)
    {
        auto* row = new QHBoxLayout(this);
        row->setContentsMargins(0, 0, 0, 0);
        row->addWidget(control, 1);
        setFocusProxy(control);
        connect(control, signal, this, &RuleField::changed);
    }

    Control* m_control;
};

class LineField : public Simple<QLineEdit> {
public:
    LineField(const FieldSpec& spec, const Json& value, QAbstractItemModel* completions)
        : Simple(lineEdit(spec, completions), &QLineEdit::textChanged), m_type(spec.type), m_first(value)
    {
        const bool hasPairs = m_type == Type::Pairs && !value.is_null();
        m_firstText = hasPairs ? QString::fromStdString(describe(parseRule({{"rule", "scope-map"}, {"pairs", value}})))
                               : textOf(value);
        m_control->setText(m_firstText);
        if (m_type == Type::Folder) {
            layout()->addWidget(browseButton(
                m_control, [this] { return askForFileOrFolder(this, tr("Choose a File or Folder"), {}); }));
        }
    }

    Json value() const override
    {
        const QString text = m_control->text().trimmed();
        if (m_type == Type::Text || m_type == Type::Pairs) {
            return m_type == Type::Text ? Json(m_control->text().toStdString()) : pairs();
        }
        if (text.isEmpty()) {
            return {};
        }
        if (m_type == Type::Wholes || m_type == Type::Reals) {
            static const QRegularExpression separators(R"([\s,×x()\[\]]+)");
            Json numbers = Json::array();
            std::ranges::transform(text == "scalar" ? QStringList() : text.split(separators, Qt::SkipEmptyParts),
                                   std::back_inserter(numbers), numberIn);
            return numbers;
        }
        return m_type == Type::Whole || m_type == Type::Real ? numberIn(text)
               : m_type == Type::NumbersByName               ? parseJson(text.toStdString(), {})
                                                             : Json(text.toStdString());
    }

    void swapItems(size_t first, size_t second) override
    {
        if (Json numbers = m_type == Type::Wholes ? value() : Json(); std::max(first, second) < numbers.size()) {
            std::swap(numbers[first], numbers[second]);
            m_control->setText(textOf(numbers));
        }
    }

private:
    Json pairs() const
    {
        const std::string text = m_control->text().toStdString();
        if (!m_first.is_null() && m_control->text() == m_firstText) { // untouched pairs may hold commas
            return m_first;
        }
        return ruleJson(m_first.is_null() ? parseScopeMap(text) : Rule{parseScopePairs(text)})["pairs"];
    }

    Type m_type;
    Json m_first;
    QString m_firstText;
};

class FlagField : public Simple<QCheckBox> {
public:
    FlagField(const FieldSpec& spec, const Json& value) : Simple(new QCheckBox(shown(spec.label)), &QCheckBox::toggled)
    {
        m_control->setChecked(value == true);
    }

    Json value() const override { return m_control->isChecked() ? Json(true) : Json(); }
};

class ChoiceField : public Simple<QComboBox> {
public:
    ChoiceField(const FieldSpec& spec, const Json& value) : Simple(new QComboBox, &QComboBox::currentIndexChanged)
    {
        for (const FieldSpec::Choice& choice : spec.choices) {
            m_control->addItem(shown(choice.label), shown(choice.word));
        }
        m_control->setAccessibleName(nameOf(spec));
        m_control->setCurrentIndex(std::max(m_control->findData(textOf(value)), 0));
    }

    Json value() const override
    {
        const std::string word = m_control->currentData().toString().toStdString();
        return word.empty() ? Json() : Json(word);
    }
};

/// A line for each part. An empty line is no part, and there is always one to type the next into.
class ListField : public RuleField {
public:
    ListField(FieldSpec spec, const Json& value, QAbstractItemModel* completions)
        : m_spec(std::move(spec)), m_completions(completions), m_rows(new QVBoxLayout(this))
    {
        m_rows->setContentsMargins(0, 0, 0, 0);
        m_rows->setSpacing(3);
        for (const Json& part : value) {
            if (!textOf(part).isEmpty()) {
                addLine(textOf(part));
            }
        }
        addLine({});
        setFocusProxy(m_lines.front());
    }

    Json value() const override
    {
        Json parts = Json::array();
        for (const QLineEdit* line : m_lines) {
            if (!line->text().isEmpty()) {
                parts.push_back(line->text().toStdString());
            }
        }
        return parts;
    }

private:
    void addLine(const QString& text)
    {
        const size_t place = m_lines.size();
        QLineEdit* line = m_lines.emplace_back(lineEdit(m_spec, m_completions));
        line->setText(text);
        line->setMinimumHeight(line->sizeHint().height());
        line->setPlaceholderText(place == 0 ? tr("the first part") : tr("another part"));
        line->setAccessibleName(tr("Part %1").arg(place + 1));
        auto* row = new QHBoxLayout;
        row->setSpacing(3);
        row->addWidget(line, 1);
        for (const int step : {-1, 1}) {
            auto* button = new QToolButton;
            button->setText(step < 0 ? "↑" : "↓");
            button->setAccessibleName((step < 0 ? tr("Move part %1 up") : tr("Move part %1 down")).arg(place + 1));
            button->setToolTip(button->accessibleName() + (step < 0 ? " (Ctrl+Up)" : " (Ctrl+Down)"));
            button->setFocusPolicy(Qt::NoFocus);
            const auto move = [this, place, step] { swap(place, place + step); };
            connect(button, &QToolButton::clicked, this, move);
            line->addAction(QString(), step < 0 ? tr("Ctrl+Up") : tr("Ctrl+Down"), this, move)
                ->setShortcutContext(Qt::WidgetShortcut);
            row->addWidget(button);
        }
        m_rows->addLayout(row);
        if (place > 0) {
            setTabOrder(m_lines[place - 1], line);
        }
        connect(line, &QLineEdit::textChanged, this, [this] {
            if (!m_lines.back()->text().isEmpty()) {
                addLine({});
            }
            emit changed();
        });
    }

    void swap(size_t from, size_t to)
    {
        if (std::max(from, to) < m_lines.size() - 1) {
            const QString moved = m_lines[from]->text();
            m_lines[from]->setText(m_lines[to]->text());
            m_lines[to]->setText(moved);
            m_lines[to]->setFocus();
            emit swapped(from, to);
        }
    }

    FieldSpec m_spec;
    QAbstractItemModel* m_completions;
    QVBoxLayout* m_rows;
    std::vector<QLineEdit*> m_lines;
};

} // namespace

RuleField* RuleField::create(const FieldSpec& spec, const Json& value, QAbstractItemModel* completions)
{
    switch (spec.type) {
    case Type::TextList: return new ListField(spec, value, completions);
    case Type::Flag: return new FlagField(spec, value);
    case Type::Choice:
    case Type::OptionalChoice: return new ChoiceField(spec, value);
    case Type::Text:
        return new LineField(spec, value.is_array() ? (value.empty() ? Json() : value[0]) : value, completions);
    default: return new LineField(spec, value, completions);
    }
}

} // namespace ckptscope::gui
