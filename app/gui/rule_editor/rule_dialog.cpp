#include "app/gui/rule_editor/rule_dialog.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/rule_editor/rule_field.h"
#include "app/gui/rule_editor/rule_preview.h"
#include "core/io/error.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/sources.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QStringListModel>

#include <unordered_set>

namespace ckptscope::gui {
namespace {

/// Each key and scope once, with {i} for its layer.
template <typename Keyed>
QStringList patternsOf(const std::vector<Keyed>& keyed)
{
    constexpr qsizetype most = 20'000;
    QStringList patterns;
    std::unordered_set<std::string> seen;
    for (const Keyed& each : keyed) {
        const std::string key = allLayersPattern(each.key, false).substr(1);
        const qsizetype place = patterns.size();
        for (std::string_view path = key; !path.empty() && place < most && seen.emplace(path).second;
             path = parentPath(path)) {
            patterns.insert(place, QString::fromUtf8(path));
        }
    }
    return patterns;
}

/// Whether a field that the rule cannot do without is still empty, which is no mistake yet.
bool isUnfinished(const Json& values)
{
    return std::ranges::any_of(std::array{"keys", "from"}, [&values](const char* name) {
        return member(values, name) == Json("") || member(values, name) == Json::array();
    });
}

/// The syntax seldom changes, so it follows the other inputs.
std::vector<FieldSpec> fieldsInForm(const RuleKind& kind)
{
    std::vector<FieldSpec> fields = kind.fields;
    std::erase_if(fields, [](const FieldSpec& field) { return field.label.empty(); });
    const auto syntax = std::ranges::find(fields, "syntax", &FieldSpec::name);
    if (syntax != fields.end()) {
        std::rotate(syntax, syntax + 1,
                    std::ranges::find(syntax, fields.end(), FieldSpec::Type::Flag, &FieldSpec::type));
    }
    return fields;
}

QString syntaxHelp(const QString& syntax)
{
    if (syntax == "prefix") {
        return RuleDialog::tr("Plain text at the front of a key: layers.1 also matches layers.10");
    }
    if (syntax == "regex") {
        return RuleDialog::tr(R"(An RE2 regular expression. Groups are \1, \2 in the replacement.)");
    }
    return RuleDialog::tr(
        "Whole segments, anywhere in a key. ^ start, $ end, * one segment, ** any number, (a|b) either, "
        "{i} a number, {i:24-31} a range, {i+16} arithmetic.");
}

} // namespace

void RuleDialog::edit(Document& document, size_t index, QWidget* parent)
{
    auto* dialog = new RuleDialog(document, document.rules(), index, parent);
    dialog->setWindowTitle(tr("Edit Rule %1").arg(index + 1));
    dialog->open();
}

void RuleDialog::add(Document& document, size_t index, const Rules& rules, QWidget* parent, size_t edited)
{
    Rules all = document.rules();
    all.insert(all.begin() + static_cast<ptrdiff_t>(index), rules.begin(), rules.end());
    auto* dialog = new RuleDialog(document, std::move(all), index + edited, parent);
    QStringList others;
    for (size_t i = 0; i < rules.size(); ++i) {
        if (i != edited) {
            others << ruleLine(rules[i]);
        }
    }
    showMessage(dialog->m_companions, others.isEmpty() ? QString() : tr("Added with it: %1").arg(others.join("; ")));
    dialog->setWindowTitle(tr("Add a Rule"));
    dialog->open();
}

RuleDialog::RuleDialog(Document& document, Rules rules, size_t index, QWidget* parent)
    : QDialog(parent),
      m_document(document),
      m_rules(std::move(rules)),
      m_index(index),
      m_form(new QFormLayout),
      m_kind(new QComboBox),
      m_note(new QLineEdit(QString::fromStdString(m_rules[index].note))),
      m_help(messageLabel("muted")),
      m_companions(messageLabel("")),
      m_preview(new RulePreview),
      m_completions{new QStringListModel(this), new QStringListModel(this)}
{
    setAttribute(Qt::WA_DeleteOnClose);
    resize(940, 660);
    for (const RuleKind& kind : ruleKinds()) {
        m_kind->addItem(shown(kind.name) + ": " + shown(kind.summary), shown(kind.name));
    }
    m_kind->setMaxVisibleItems(m_kind->count());
    m_kind->setAccessibleName(tr("Kind of rule"));
    m_kind->setCurrentIndex(m_kind->findData(shown(kindName(m_rules[index]))));
    m_form->addRow(tr("&Rule"), m_kind);
    m_form->addRow(tr("&Note"), m_note);
    addSourceChoice();

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    m_ok = buttons->button(QDialogButtonBox::Ok);
    m_ok->setProperty("primary", true);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(m_form);
    layout->addWidget(m_help);
    layout->addWidget(m_companions);
    m_preview->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored); // the form needs its room first
    layout->addWidget(m_preview, 1);
    layout->addWidget(buttons);

    connect(buttons, &QDialogButtonBox::accepted, this, &RuleDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(m_kind, &QComboBox::currentIndexChanged, this, &RuleDialog::changeKind);
    showForm(ruleJson(m_rules[index]));
    loadCompletions();
    // A rename that starts from a row lacks only its new name.
    const auto* map = std::get_if<MapRule>(&m_rules[index].action);
    const bool isRenaming = m_rules.size() > document.rules().size() && map && !map->from.empty();
    m_fields[isRenaming ? 1 : 0].second->setFocus();
}

void RuleDialog::addSourceChoice()
{
    QStringList names{QString::fromStdString(m_rules[m_index].source)};
    for (const Rule& rule : std::span(m_rules).first(m_index)) {
        names << (sourceRuleOf(rule) ? QString::fromStdString(sourceRuleOf(rule)->name) : QString());
    }
    names.removeAll("");
    names.removeDuplicates();
    if (names.isEmpty()) {
        return;
    }
    m_source = new QComboBox;
    m_source->setAccessibleName(tr("Source that the rule is for"));
    m_source->addItem(tr("All keys in play"), QString());
    for (const QString& name : names) {
        m_source->addItem(tr("Only those from %1").arg(sourceMark + name), name);
    }
    m_source->setCurrentIndex(m_source->findData(QString::fromStdString(m_rules[m_index].source)));
    m_form->insertRow(m_form->rowCount() - 1, tr("Acts o&n"), m_source);
    connect(m_source, &QComboBox::currentIndexChanged, this, &RuleDialog::refresh);
}

void RuleDialog::showForm(const Json& values)
{
    for (const auto& [name, field] : std::exchange(m_fields, {})) {
        m_form->removeRow(field);
    }
    for (const FieldSpec& spec : fieldsInForm(ruleKinds()[m_kind->currentIndex()])) {
        QStringListModel* completions =
            spec.completion == FieldSpec::Completion::None
                ? nullptr
                : m_completions[spec.completion == FieldSpec::Completion::Model ? Side::Model : Side::Checkpoint];
        RuleField* field = RuleField::create(spec, member(values, spec.name), completions);
        m_form->insertRow(static_cast<int>(m_fields.size()) + 1,
                          spec.type == FieldSpec::Type::Flag ? QString() : shown(spec.label), field);
        m_fields.emplace_back(spec.name, field);
        connect(field, &RuleField::changed, this, &RuleDialog::refresh);
        connect(field, &RuleField::swapped, this, [this](size_t first, size_t second) {
            for (const auto& [name, other] : m_fields) {
                other->swapItems(first, second); // the sizes go with their parts
            }
        });
    }
    QWidget* previous = m_kind;
    for (const auto& [name, field] : m_fields) {
        for (QWidget* control : field->findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) {
            if (control->focusPolicy() != Qt::NoFocus) {
                setTabOrder(std::exchange(previous, control), control);
            }
        }
    }
    setTabOrder(previous, m_note);
    refresh();
}

void RuleDialog::changeKind()
{
    Json kept;
    for (const auto& [name, field] : m_fields) {
        if (name == "keys" || name == "from") {
            kept["keys"] = kept["from"] = field->value();
        } else if ((name == "to" && kept.contains("from") && m_fields[0].first == "from") || name == "syntax") {
            kept[name] = field->value();
        }
    }
    showForm(kept);
}

void RuleDialog::loadCompletions()
{
    const PlanPtr plan = m_document.comparison()->plan;
    if (!plan) {
        return;
    }
    // The rule sees the keys as the rules above it leave them.
    m_completionJob.start(
        [plan, earlier = Rules(m_rules.begin(), m_rules.begin() + static_cast<ptrdiff_t>(m_index))] {
            const CheckpointPtr all = withSources(plan->checkpoint, earlier);
            const std::vector<NamedTensor>* modelKeys = plan->model ? &plan->model->weights() : nullptr;
            return PerSide<QStringList>{
                patternsOf(runRules(earlier, all->weights(), modelKeys, {all.get(), plan->model.get()}).items),
                modelKeys ? patternsOf(*modelKeys) : QStringList()};
        },
        [this](const PerSide<QStringList>& patterns) {
            for (const Side side : bothSides) {
                m_completions[side]->setStringList(patterns[side]);
            }
        },
        [](const std::exception& /*error*/) {}); // the preview meets it too, and shows it
}

Json RuleDialog::values() const
{
    Json json{{"rule", m_kind->currentData().toString().toStdString()}};
    for (const auto& [name, field] : m_fields) {
        json[name] = field->value();
    }
    return json;
}

Rules RuleDialog::editedRules() const
{
    Rules rules = m_rules;
    rules[m_index].action = parseRule(values()).action;
    rules[m_index].note = m_note->text().toStdString();
    rules[m_index].source = m_source ? m_source->currentData().toString().toStdString() : "";
    validate(rules[m_index]);
    return rules;
}

void RuleDialog::refresh()
{
    m_ok->setEnabled(false);
    QStringList help{shown(ruleKinds()[m_kind->currentIndex()].help)};
    try {
        const Json json = values();
        if (json.contains("syntax")) {
            help << syntaxHelp(json["syntax"].is_null() ? "" : shown(json["syntax"].get<std::string>()));
        }
        if (isUnfinished(json)) {
            m_preview->showError({});
        } else {
            m_preview->showRule(m_document.comparison()->plan, editedRules(), m_index);
            m_ok->setEnabled(true);
        }
    } catch (const Error& error) {
        m_preview->showError(sentence(error.cause()) + " " + sentence(error.wayOut()));
    }
    help.removeAll("");
    showMessage(m_help, help.join('\n'));
}

void RuleDialog::accept()
{
    if (m_ok->isEnabled()) {
        const Rules rules = editedRules();
        m_document.editRules(
            (rules.size() == m_document.rules().size() ? tr("edit %1") : tr("add %1")).arg(ruleLine(rules[m_index])),
            rules);
        QDialog::accept();
    }
}

} // namespace ckptscope::gui
