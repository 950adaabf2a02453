// Counts and ranks made-up words until it is ended: templates, lambdas and virtual calls.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace words {

struct Counter {
    virtual ~Counter() = default;
    virtual void add(const std::string &word) = 0;
    virtual size_t rank() const = 0;
};

template <typename Map> class MapCounter : public Counter {
    Map counts;

  public:
    void add(const std::string &word) override { ++counts[word]; }

    size_t rank() const override
    {
        std::vector<std::pair<std::string, int>> rows(counts.begin(), counts.end());
        std::stable_sort(rows.begin(), rows.end(),
                         [](const auto &a, const auto &b) { return a.second > b.second; });
        return rows.at(0).first.size();
    }
};

__attribute__((noinline)) size_t count(Counter &counter, const std::function<std::string()> &next)
{
    for (int i = 0; i < 2000; i++)
        counter.add(next());
    return counter.rank();
}

} // namespace words

int main()
{
    std::mt19937 random;
    auto next = [&] { return std::to_string(std::geometric_distribution<>(0.01)(random)); };
    for (volatile size_t sum = 0;;) {
        words::MapCounter<std::map<std::string, int>> ordered;
        auto hashed = std::make_unique<words::MapCounter<std::unordered_map<std::string, int>>>();
        sum = sum + words::count(ordered, next) + words::count(*hashed, next);
    }
}
