// Adapters are read once, before the plans that merge them.

#include "core/io/error.h"
#include "core/remap/rule.h"

#include <mutex>

namespace ckptscope {

struct AdapterPath::Reading {
    std::mutex mutex;
    std::optional<Adapter> adapter;
    std::optional<Error> failure;
};

AdapterPath::AdapterPath(std::filesystem::path path) : m_path(std::move(path)), m_reading(std::make_shared<Reading>())
{
}

const Adapter& AdapterPath::open() const
{
    auto& [mutex, adapter, failure] = *m_reading;
    const std::scoped_lock lock(mutex);
    if (!adapter) {
        failure.reset();
        try {
            adapter = openAdapter(m_path);
        } catch (const Error& error) {
            failure = error;
            throw;
        }
    }
    return *adapter;
}

const Adapter& AdapterPath::opened() const
{
    if (const std::scoped_lock lock(m_reading->mutex); m_reading->failure) {
        throw Error(*m_reading->failure);
    }
    return open();
}

void openAdapters(const Rules& rules)
{
    for (const Rule& rule : rules) {
        const auto* merge = rule.enabled ? std::get_if<MergeLoraRule>(&rule.action) : nullptr;
        try {
            if (merge && merge->adapter) {
                merge->adapter->open();
            }
        } catch (const Error&) {
            continue; // opened() has it
        }
    }
}

} // namespace ckptscope
