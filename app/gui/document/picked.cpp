#include "app/gui/document/picked.h"

#include "app/gui/common/text.h"
#include "core/values/numbers.h"

#include <QObject>

namespace ckptscope::gui {

std::vector<Subject> Picked::subjects() const
{
    std::vector<Subject> found;
    const auto add = [&found](const Subject& subject) {
        const bool hasValues = subject.tensor && subject.tensor->presence() == Presence::Stored;
        if (hasValues && std::ranges::count(found, subject.tensor, &Subject::tensor) == 0) {
            found.push_back(subject);
        }
        return hasValues;
    };
    const auto stored = [](Side where, const std::string& key, const Tensor& tensor) {
        return Subject{where == Side::Model ? QObject::tr("Model") : QObject::tr("Checkpoint"), shown(key), tensor,
                       where, key};
    };
    if (!isKey()) {
        return found;
    }
    if (const NamedTensor& own = comparison->weight(side, row);
        side == Side::Checkpoint || !comparison->showsResult()) {
        add(stored(side, own.key, own.tensor));
    }
    if (modelRow() == KeyTree::none || !comparison->plan) {
        return found;
    }
    const Plan& plan = *comparison->plan;
    const Target& target = plan.targets[comparison->row(Side::Model, modelRow()).weight];
    if (target.sources.size() == 1 && target.tensor == plan.checkpoint->weights()[target.sources[0]].tensor) {
        add(stored(Side::Checkpoint, plan.sourceKey(target.sources[0]), target.tensor));
    }
    const bool hasOffer = add({QObject::tr("After the rules"), shown(target.key), target.tensor, Side::Checkpoint});
    if (add(stored(Side::Model, target.key, target.expected)) && hasOffer &&
        asReal(target.tensor)->shape() == asReal(target.expected)->shape()) {
        add({QObject::tr("Difference"), shown(target.key), differenceOf(target.tensor, target.expected)});
    }
    return found;
}

} // namespace ckptscope::gui
