#pragma once

#include <memory_resource>
#include <vector>

#include "pinbad/report/pages.h"
#include "report/store/owned.h"

namespace pinbad::report {

// Numbered pages that are copied on write. Sharing them all costs a pointer for each; a page that has been shared is
// copied before it is next changed, and the reader keeps the old one. Not thread-safe.
template <typename Page>
class PageStore {
 public:
  explicit PageStore(Accounts accounts) : accounts_(accounts), slots_(accounts.owner) {}

  [[nodiscard]] bool has(std::size_t number) const { return number < slots_.size() && slots_[number].page; }
  [[nodiscard]] const Page& operator[](std::size_t number) const { return *slots_[number].page; }

  // The page, ready to be changed into one that allocates `bytes`. One that is missing is made from `arguments`.
  template <typename... Arguments>
  Page& edit(std::size_t number, std::size_t bytes, Arguments... arguments) {
    if (number >= slots_.size()) slots_.resize(number + 1);
    Slot& slot = slots_[number];
    if (!slot.page) {
      slot = {{accounts_, bytes, arguments...}};
    } else if (slot.is_shared) {
      slot = {{accounts_, bytes, *slot.page}};
    } else {
      slot.page.recharge(bytes);
    }
    return *slot.page;
  }

  // The same, for a page that is a vector of `size` numbers. Returns the first.
  [[nodiscard]] auto* edit_numbers(std::size_t number, std::size_t size) {
    if (has(number) && !slots_[number].is_shared) [[likely]] {
      return slots_[number].page->data();
    }
    return edit(number, size * sizeof(typename Page::value_type), size).data();
  }

  void drop(std::size_t number) {
    slots_[number] = {};
    while (!slots_.empty() && !slots_.back().page) slots_.pop_back();
    if (slots_.size() < slots_.capacity() / 4) slots_.shrink_to_fit();
  }

  [[nodiscard]] SharedPages<Page> share() {
    SharedPages<Page> pages;
    pages.reserve(slots_.size());
    for (Slot& slot : slots_) {
      pages.push_back(slot.page.share());
      slot.is_shared = true;
    }
    return pages;
  }

 private:
  struct Slot {
    Owned<Page> page;
    bool is_shared = false;
  };

  const Accounts accounts_;
  std::pmr::vector<Slot> slots_;
};

}  // namespace pinbad::report
