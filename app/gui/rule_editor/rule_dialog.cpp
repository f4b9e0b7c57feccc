#include "app/gui/dialogs/rule_dialog.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/io/text.h"
#include "core/remap/funasr.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

namespace ckptscope::gui {
namespace {

QString helpFor(const QString& kind, Syntax syntax)
{
    if (kind == "scope-map") {
        return RuleDialog::tr("FunASR’s plain-text prefixes: source,target,source,target. None is the empty prefix. "
                              "FunASR always ends the list with module.,None");
    }
    switch (syntax) {
    case Syntax::Prefix: return RuleDialog::tr("Plain text at the front of a key: layers.1 also matches layers.10");
    case Syntax::Regex: return RuleDialog::tr(R"(An RE2 regular expression. Groups are \1, \2 in the replacement.)");
    case Syntax::Segments: break;
    }
    return RuleDialog::tr(
        "Whole segments, anywhere in a key. ^ start, $ end, * one segment, ** any number, (a|b) either, "
        "{i} a number, {i:24-31} a range, {i+16} arithmetic.");
}

/// What the rule at `index` does, with a few of the keys that it acts on.
QString previewOf(const Plan& before, const Rules& rules, size_t index)
{
    constexpr qsizetype mostExamples = 5;
    const Plan after = makePlan(before.checkpoint, before.model, rules);
    const auto& [hits, problem] = after.outcomes[index];
    QString summary = RuleDialog::tr("Acts on %1").arg(shown(counted(hits, "key")));
    if (before.model) {
        summary += RuleDialog::tr(". This change %1").arg(shown(describe(effectOf(before, after))));
    }
    QStringList lines{summary + (problem.empty() ? "." : ", but " + shown(problem))};
    const auto add = [&](const std::vector<size_t>& acted, const std::string& from, const std::string& to) {
        if (lines.size() <= mostExamples && std::ranges::count(acted, index) > 0) {
            lines << "    " +
                         shown(from.empty() || to.empty() || from == to ? (to.empty() ? from : to) : from + " → " + to);
        }
    };
    for (const Target& target : after.targets) {
        add(target.rules, target.sources.empty() ? "" : after.sourceKey(target.sources[0]), target.key);
    }
    for (size_t source = 0; source < after.sources.size(); ++source) {
        if (const SourceFate& fate = after.sources[source]; fate.targets.empty()) {
            add(fate.rules, after.sourceKey(source), fate.finalKey.value_or(""));
        }
    }
    return lines.join('\n');
}

} // namespace

RuleDialog::RuleDialog(Document& document, int index, QWidget* parent)
    : QDialog(parent),
      m_document(document),
      m_index(index),
      m_form(new QFormLayout),
      m_kind(new QComboBox),
      m_from(new QLineEdit),
      m_to(new QLineEdit),
      m_syntax(new QComboBox),
      m_replace(new QCheckBox(tr("Re&place what already has the new name"))),
      m_original(new QCheckBox(tr("Take the keys as sa&ved, whatever earlier rules did"))),
      m_note(new QLineEdit),
      m_help(messageLabel("muted")),
      m_error(messageLabel("bad")),
      m_preview(messageLabel(""))
{
    const bool isNew = m_index >= document.rules().size();
    setWindowTitle(isNew ? tr("Add a Rule") : tr("Edit Rule %1").arg(index + 1));
    resize(680, 440);
    m_kind->addItem(tr("map: rename checkpoint keys"), "map");
    m_kind->addItem(tr("copy: rename, and leave the source in place"), "copy");
    m_kind->addItem(tr("drop: exclude checkpoint keys"), "drop");
    m_kind->addItem(tr("keep: exclude model keys, which keep their own values"), "keep");
    m_kind->addItem(tr("scope-map: FunASR’s prefix pairs"), "scope-map");
    m_syntax->addItems({tr("Segments"), tr("Plain prefix"), tr("Regular expression")});
    m_from->setFont(keyFont());
    m_to->setFont(keyFont());
    m_to->setPlaceholderText(tr("empty removes the match"));

    m_form->addRow(tr("&Rule"), m_kind);
    m_form->addRow(tr("&Keys"), m_from);
    m_form->addRow(tr("&Become"), m_to);
    m_form->addRow(tr("&Syntax"), m_syntax);
    m_form->addRow(QString(), m_replace);
    m_form->addRow(QString(), m_original);
    m_form->addRow(tr("&Note"), m_note);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    m_ok = buttons->button(QDialogButtonBox::Ok);
    m_ok->setProperty("primary", true);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(m_form);
    layout->addWidget(m_help);
    layout->addWidget(m_error);
    layout->addWidget(m_preview);
    layout->addStretch();
    layout->addWidget(buttons);

    load(isNew ? Rule{MapRule{}} : document.rules()[m_index]);
    connect(buttons, &QDialogButtonBox::accepted, this, &RuleDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    for (const QComboBox* box : {m_kind, m_syntax}) {
        connect(box, &QComboBox::currentIndexChanged, this, &RuleDialog::refresh);
    }
    for (const QLineEdit* field : {m_from, m_to}) {
        connect(field, &QLineEdit::textChanged, this, &RuleDialog::refresh);
    }
    for (const QCheckBox* box : {m_replace, m_original}) {
        connect(box, &QCheckBox::toggled, this, &RuleDialog::refresh);
    }
    refresh();
    m_from->setFocus();
}

void RuleDialog::load(const Rule& rule)
{
    const auto setPattern = [this](const std::string& text, Syntax syntax) {
        m_from->setText(QString::fromStdString(text));
        m_syntax->setCurrentIndex(static_cast<int>(syntax));
    };
    m_kind->setCurrentIndex(m_kind->findData(shown(kindName(rule))));
    m_note->setText(QString::fromStdString(rule.note));
    std::visit(Overloaded{[&](const MapRule& map) {
                              setPattern(map.from, map.syntax);
                              m_to->setText(QString::fromStdString(map.to));
                              m_replace->setChecked(map.replace);
                              m_original->setChecked(map.original);
                          },
                          [&](const ScopeMapRule& scopeMap) { setPattern(scopeMapText(scopeMap), Syntax::Segments); },
                          [&](const auto& exclusion) { setPattern(exclusion.keys, exclusion.syntax); }},
               rule.action);
}

Rules RuleDialog::editedRules() const
{
    Rules rules = m_document.rules();
    rules.resize(std::max(rules.size(), m_index + 1));
    Rule& rule = rules[m_index];
    const QString kind = m_kind->currentData().toString();
    const std::string from = m_from->text().toStdString();
    const auto syntax = static_cast<Syntax>(m_syntax->currentIndex());
    const auto* oldPairs = std::get_if<ScopeMapRule>(&rule.action);

    if (kind == "map" || kind == "copy") {
        rule.action = MapRule{from,           m_to->text().toStdString(), syntax,
                              kind == "copy", m_replace->isChecked(),     kind == "copy" && m_original->isChecked()};
    } else if (kind == "drop") {
        rule.action = DropRule{from, syntax};
    } else if (kind == "keep") {
        rule.action = KeepRule{from, syntax};
    } else if (!oldPairs) {
        rule.action = parseScopeMap(from).action;
    } else if (from != scopeMapText(*oldPairs)) { // untouched pairs may hold commas
        rule.action = parseScopePairs(from);
    }
    rule.note = m_note->text().toStdString();
    validate(rule);
    return rules;
}

void RuleDialog::refresh()
{
    const QString kind = m_kind->currentData().toString();
    const bool renames = kind == "map" || kind == "copy";
    m_form->setRowVisible(m_to, renames);
    m_form->setRowVisible(m_replace, renames);
    m_form->setRowVisible(m_original, kind == "copy");
    m_form->setRowVisible(m_syntax, kind != "scope-map");
    showMessage(m_help, helpFor(kind, static_cast<Syntax>(m_syntax->currentIndex())));

    m_previewJob.cancel();
    const auto fail = [this](const std::exception& error) {
        showMessage(m_error, m_from->text().isEmpty() ? QString() : shown(error.what()));
        showMessage(m_preview, {});
        m_ok->setEnabled(false);
    };
    try {
        Rules rules = editedRules();
        showMessage(m_error, {});
        m_ok->setEnabled(true);
        if (const PlanPtr plan = m_document.comparison()->plan) {
            m_previewJob.start(
                [plan, rules = std::move(rules), index = m_index] { return previewOf(*plan, rules, index); },
                [this](const QString& text) { showMessage(m_preview, text); }, fail);
        }
    } catch (const std::exception& error) {
        fail(error);
    }
}

void RuleDialog::accept()
{
    if (m_ok->isEnabled()) {
        const Rules rules = editedRules();
        m_document.editRules(
            (m_index < m_document.rules().size() ? tr("edit %1") : tr("add %1")).arg(ruleLine(rules[m_index])), rules);
        QDialog::accept();
    }
}

} // namespace ckptscope::gui
