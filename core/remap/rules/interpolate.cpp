// interpolate, with the results of torch.nn.functional.interpolate.

#include "core/remap/rules/interpolate.h"

#include "core/remap/rules/transform.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/formulas.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ckptscope {

std::optional<int64_t> prefixBeforeGrid(int64_t from, int64_t to)
{
    const auto isSquare = [](int64_t count) {
        const int64_t side = count > 0 ? std::llround(std::sqrt(count)) : 0;
        return side > 1 && side * side == count;
    };
    constexpr int64_t mostTokens = 9;
    for (int64_t prefix = 0; prefix <= mostTokens; ++prefix) {
        if (isSquare(from - prefix) && isSquare(to - prefix)) {
            return prefix;
        }
    }
    return std::nullopt;
}

namespace apply {
namespace {

enum class Sampling : uint8_t { Bicubic, Bilinear, Linear };
constexpr std::array samplingNames{"bicubic", "bilinear", "linear"};
constexpr int64_t mostPositions = int64_t{1} << 22;

struct Interpolate {
    Sampling mode = Sampling::Bicubic;
    int64_t prefix = 0;
    Shape size{};
    Shape fromSize{};
    bool antialias = false;
    bool alignCorners = false;

    size_t rank() const { return mode == Sampling::Linear ? 1 : 2; }
    const char* modeName() const { return samplingNames.at(static_cast<size_t>(mode)); }
};

double filterAt(const Interpolate& rule, double distance)
{
    const double x = std::abs(distance);
    if (rule.mode != Sampling::Bicubic) {
        return std::max(0.0, 1 - x);
    }
    const double a = rule.antialias ? -0.5 : -0.75; // PyTorch follows Pillow with antialiasing, and OpenCV without
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

std::vector<Blend> blendsFor(const Interpolate& rule, int64_t from, int64_t to)
{
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = rule.antialias ? std::max(scale, 1.0) : 1;
    const double reach = stretch * (rule.mode == Sampling::Bicubic ? 2 : 1);
    std::vector<Blend> blends;
    for (int64_t row = 0; row < to; ++row) {
        const double centre = rule.alignCorners ? static_cast<double>(row * (from - 1)) /
                                                      static_cast<double>(std::max<int64_t>(to - 1, 1))
                                                : scale * (static_cast<double>(row) + 0.5) - 0.5;
        const auto first = static_cast<int64_t>(std::ceil(centre - reach));
        const auto last = static_cast<int64_t>(std::floor(centre + reach));
        const auto inside = [from](int64_t place) { return std::clamp<int64_t>(place, 0, from - 1); };
        Blend& blend = blends.emplace_back(Blend{inside(first), std::vector<double>(inside(last) - inside(first) + 1)});
        for (int64_t place = first; place <= last; ++place) {
            // Past the edge, antialiasing leaves rows out, and otherwise the edge repeats.
            if (!rule.antialias || inside(place) == place) {
                blend.weights[inside(place) - blend.first] +=
                    filterAt(rule, (static_cast<double>(place) - centre) / stretch);
            }
        }
        const double sum = std::accumulate(blend.weights.begin(), blend.weights.end(), 0.0);
        std::ranges::for_each(blend.weights, [sum](double& weight) { weight /= sum; });
    }
    return blends;
}

Shape gridOf(const Interpolate& rule, int64_t rows, std::string_view field)
{
    const int64_t positions = rows - rule.prefix;
    const int64_t side = positions > 0 ? std::llround(std::sqrt(positions)) : 0;
    if (positions <= 0) {
        unfit(fmt::format("{} rows leave no positions after a prefix of {}", rows, rule.prefix));
    }
    if (rule.rank() == 2 && side * side != positions) {
        unfit(fmt::format(R"({} rows are not {} and then a square grid; give "prefix" or "{}")", rows, rule.prefix,
                          field));
    }
    return rule.rank() == 2 ? Shape{side, side} : Shape{positions};
}

Tensor interpolated(const Interpolate& rule, const Tensor& table, const Shape& result)
{
    const size_t dim = result.size() - 2;
    const Tensor positions = sliced(table, dim, rule.prefix, table->shape()[dim] - rule.prefix);
    Shape shape = positions->shape();
    shape[dim] = rule.fromSize.back();
    shape.insert(shape.end() - 2, rule.fromSize.begin(), rule.fromSize.end() - 1);
    Tensor grid = reshaped(positions, shape);
    for (size_t axis = rule.rank(); axis-- > 0;) {
        grid = blended(grid, dim + axis, blendsFor(rule, rule.fromSize[axis], rule.size[axis]));
    }
    shape = result;
    shape[dim] -= rule.prefix;
    grid = reshaped(grid, shape);
    const auto asItIs = [](const double* value) { return *value; };
    return rule.prefix == 0 ? grid : concatenated({computed({sliced(table, dim, 0, rule.prefix)}, asItIs), grid}, dim);
}

void interpolateTable(const Interpolate& given, MatchedTensor& tensor)
{
    const size_t dim = tensor.dim(-2);
    Interpolate rule = given;
    if (rule.size.empty()) {
        const Shape wanted = tensor.inModel("size")->shape();
        rule.size = gridOf(rule, wanted[dimensionOf(-2, wanted.size())], "size");
    }
    rule.fromSize = rule.fromSize.empty() ? gridOf(rule, tensor.shape()[dim], "from_size") : rule.fromSize;
    if (rule.prefix + elementCount(rule.fromSize) != tensor.shape()[dim]) {
        unfit(fmt::format("it has {} rows, and not {} and then {}", tensor.shape()[dim], rule.prefix,
                          shapeText(rule.fromSize)));
    }
    if (std::max(elementCount(rule.size), tensor.shape()[dim]) > mostPositions) {
        unfit(fmt::format("that is more than {} positions", mostPositions));
    }
    if (rule.size == rule.fromSize) {
        return;
    }
    Shape shape = tensor.shape();
    shape[dim] = rule.prefix + elementCount(rule.size);
    const TorchCode code{fmt::format(R"(interpolate($0, {}, {}, {}, mode="{}", antialias={}, align_corners={}))",
                                     rule.prefix, pythonTuple(rule.fromSize), pythonTuple(rule.size), rule.modeName(),
                                     rule.antialias ? "True" : "False", rule.alignCorners ? "True" : "False"),
                         R"(def interpolate(table, prefix, old, new, **how):
    rows = table.double().reshape(-1, *table.shape[-2:])
    grid = torch.nn.functional.interpolate(rows[:, prefix:].mT.unflatten(2, old), new, **how)
    return torch.cat([rows[:, :prefix], grid.flatten(2).mT], 1).reshape(*table.shape[:-2], -1, table.shape[-1])
)"};
    tensor.change(
        op::Custom{{shape}, code, [rule, shape](const auto& inputs) { return interpolated(rule, inputs[0], shape); }});
}

void checkInterpolate(const Interpolate& rule)
{
    for (const Shape& size : {rule.size, rule.fromSize}) {
        require(size.empty() || (size.size() == rule.rank() && allPositive(size)),
                rule.rank() == 1 ? "a size is one positive number" : "a size is a positive height and width");
        require(std::ranges::all_of(size, [](int64_t each) { return each <= mostPositions; }),
                "a size is past the safety limit");
    }
    require(rule.prefix >= 0, "the prefix cannot be negative");
    require(!rule.antialias || (rule.rank() == 2 && !rule.alignCorners),
            "antialias needs a grid, and cannot go with align_corners");
}

std::string describeInterpolate(const Interpolate& rule)
{
    return fmt::format("{}, {}{}{}{}", rule.size.empty() ? "" : " to " + shapeText(rule.size), rule.modeName(),
                       rule.antialias ? ", antialiased" : "", rule.alignCorners ? ", corners aligned" : "",
                       rule.prefix > 0 ? fmt::format(", past {}", rule.prefix) : "");
}

} // namespace

RuleKind interpolateKind()
{
    return transformKind({
        .name = "interpolate",
        .summary = "resample a position embedding",
        .help = "timm is bicubic with antialiasing, and transformers is bicubic without.",
        .menuText = "Interpolate Positions…",
        .blank = customRule<Interpolate>(),
        .fields = {field(&Interpolate::mode, {.name = "mode",
                                              .type = Type::OptionalChoice,
                                              .label = "&Mode",
                                              .choices = {{samplingNames[0], "Bicubic, on a grid", 0},
                                                          {samplingNames[1], "Bilinear, on a grid", 1},
                                                          {samplingNames[2], "Linear, along a sequence", 2}}}),
                   field(&Interpolate::prefix, {"prefix", Type::Whole, "&Class tokens in front", "0"}),
                   field(&Interpolate::size, {"size", Type::Wholes, "New si&ze", "the model’s"}),
                   field(&Interpolate::fromSize, {"from_size", Type::Wholes, "&Old size", "a square"}),
                   field(&Interpolate::antialias, {"antialias", Type::Flag, "&Antialias"}),
                   field(&Interpolate::alignCorners, {"align_corners", Type::Flag, "A&lign corners"})},
        .describe = describeInterpolate,
        .check = checkInterpolate,
        .change = interpolateTable,
    });
}

} // namespace apply
} // namespace ckptscope
