// `orders ORDERS OUTPUT`: the orders job on simdjson's On-Demand API, with all cores and order kept.
// It is the limit: it knows the fields, and checks less of what it skips than Flyball does.

#include <simdjson.h>

#include <charconv>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kBlockBytes = 256 << 10;

class Input {
 public:
  explicit Input(std::FILE* file) : file_(file) {}

  // Fills `block` with whole lines, and gives its number and their length.
  std::pair<size_t, size_t> Next(std::string& block) {
    std::lock_guard lock(mutex_);
    block.resize(partial_line_.size() + kBlockBytes + simdjson::SIMDJSON_PADDING);
    size_t length = partial_line_.copy(block.data(), partial_line_.size());
    length += std::fread(block.data() + length, 1, kBlockBytes, file_);
    const size_t end = std::string_view(block.data(), length).rfind('\n') + 1;
    partial_line_.assign(block, end, length - end);
    return {blocks_++, end};
  }

 private:
  std::mutex mutex_;
  std::FILE* file_;
  std::string partial_line_;
  size_t blocks_ = 0;
};

class Output {
 public:
  explicit Output(std::FILE* file) : file_(file) {}

  void Write(size_t number, const std::string& text) {
    std::unique_lock lock(mutex_);
    turn_.wait(lock, [&] { return written_ == number; });
    std::fwrite(text.data(), 1, text.size(), file_);
    ++written_;
    turn_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turn_;
  std::FILE* file_;
  size_t written_ = 0;
};

void Append(std::string& out, std::string_view before, int64_t number) {
  char digits[20];
  out += before;
  out.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
}

void Price(simdjson::ondemand::document_reference order, std::string& out) {
  const int64_t id = order["id"];
  if (std::string_view(order["status"]) == "cancelled") return;
  simdjson::ondemand::object customer = order["customer"];
  Append(out, "{\"id\":", id);
  Append(out, ",\"customer\":", customer["id"]);
  out += ",\"country\":";
  out += std::string_view(customer["country"].raw_json_token());
  int64_t total = 0;
  for (simdjson::ondemand::object item : order["items"]) {
    const int64_t quantity = item["qty"];
    total += quantity * int64_t(item["price"]);
  }
  Append(out, ",\"total\":", total);
  out += "}\n";
}

void Work(Input& input, Output& output) {
  simdjson::ondemand::parser parser;
  parser.threaded = false;
  std::string block;
  std::string out;
  for (;;) {
    const auto [number, length] = input.Next(block);
    if (length == 0) return;
    out.clear();
    simdjson::ondemand::document_stream orders = parser.iterate_many(block.data(), length, 2 * kBlockBytes);
    for (auto order : orders) Price(order.value(), out);
    output.Write(number, out);
  }
}

}  // namespace

int main(int count, char** arguments) {
  std::FILE* source = count == 3 ? std::fopen(arguments[1], "rb") : nullptr;
  std::FILE* target = source ? std::fopen(arguments[2], "wb") : nullptr;
  if (!target) {
    std::fputs("give a file to read and one to write\n", stderr);
    return 2;
  }
  Input input(source);
  Output output(target);
  std::vector<std::jthread> threads;
  for (unsigned core = 0; core < std::thread::hardware_concurrency(); ++core) {
    threads.emplace_back([&] { Work(input, output); });
  }
}
