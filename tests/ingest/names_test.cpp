#include <map>
#include <random>
#include <set>

#include "ingest/counted_ids.h"
#include "ingest/decoded_line.h"
#include "ingest/names/namer.h"
#include "support/catch.h"

namespace pinbad::ingest {
namespace {

std::string tidied(std::string_view uri) {
  std::string path;
  tidy_path(uri, path);
  return path;
}

std::string random_text(std::string_view alphabet, std::size_t length, std::mt19937& random) {
  std::string text;
  while (text.size() < length) text += alphabet[random() % alphabet.size()];
  return text;
}

std::string random_word(std::mt19937& random) { return random_text("aeioubdklmnrst", 7, random); }

class NamedSite {
 public:
  explicit NamedSite(std::vector<RewriteRule> rules = {}) : namer_(paths_, std::move(rules)) {}

  std::string name(std::string_view uri, std::uint32_t status = 200, std::string_view route = {},
                   std::string_view method = "GET", std::string_view server = "shop") {
    return std::string(
        namer_.name_of({.request = {.server_name = server, .script_name = route, .numbers = {.status = status}},
                        .uri = uri,
                        .method = method}));
  }

 private:
  SitePaths paths_;
  Namer namer_;
};

}  // namespace

TEST_CASE("all spellings of a path are one, without its values and secrets") {
  for (const auto& [uri, path] : Cases{
           {"/a/12/b/007/?x=/1", "/a/{id}/b/{id}/"},
           {"/v2/12a/-1/1.5//3", "/v2/12a/-1/1.5//{id}"},
           {"/o/123E4567-e89b-12d3-a456-426614174000", "/o/{id}"},
           {"/o/abcdefab-cdef-abcd-efab-cdefabcdefa1.json", "/o/{id}.json"},
           {"https://shop:8443/a/1#top", "/a/{id}"},
           {"http://shop?next=/a", "/"},
           {";a", "/"},
           {"/cart;jsessionid=A1B2/add;v=1", "/cart/add"},
           {"/users/bob@mail.example", "/users/{id}"},
           {"/unsubscribe/ann%40163.com/now", "/unsubscribe/{id}/now"},
           {"/ban/203.0.113.7/2001:db8::1/+4915112345678", "/ban/{id}/{id}/{id}"},
           {"/reset/c3k9xq-8f2a41d07be35c96a1f04d2e7b8c5a93", "/reset/{id}"},
           {"/t/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abc", "/t/{id}"},
           {"/static/app.3f2a41d0.js", "/static/{id}.js"},
           {"/a-b/reset-abcdefabcdefabcd/c_d", "/a-b/{id}/c_d"},
           {"/fonts/3f2a41d0.woff2", "/fonts/{id}.woff2"},
           {"/%7Eann/%7eann/%61%31", "/~ann/~ann/a1"},
           {"/%D0%BA%d0%be%D1%82", "/кот"},
           {"/a%2fb%3f%25%20%0a%e9%E2%80%AE%zz%", "/a%2Fb%3F%25%20%0A%E9%E2%80%AE%zz%"},
       }) {
    CHECK(tidied(uri) == path);
  }
  for (const char* kept :
       {"/", "*", "/api/v2/shipping-and-returns-policy", "/oauth2/callback", "/go/http://other/a", "/@ann",
        "/logo@2x.png", "/npm/react@18.2.0", "/hipstershop.CurrencyService/GetSupportedCurrencies",
        "/js/jquery-ui-1.13.2.min.js", "/de/geschwindigkeitsbegrenzung", "/iphone-15-pro-max-256gb", "/feedback/facade",
        "/i18n/html5shiv.js", "/.well-known/openid-configuration", "/Account/ForgotPasswordConfirmation",
        "/images/NASA-logosmall.gif"}) {
    CHECK(tidied(kept) == kept);
  }
}

TEST_CASE("a random token is hidden, whatever its alphabet") {
  const std::string digits = "0123456789";
  const std::string lower = "abcdefghijklmnopqrstuvwxyz";
  const std::string upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const auto [alphabet, length] = GENERATE_REF(table<std::string, std::size_t>({
      {digits + "abcdef", 16},
      {digits + "ABCDEF", 32},
      {digits + lower, 32},
      {digits + upper, 32},
      {digits + lower + upper, 32},
      {lower + upper, 32},
      {digits + lower + upper + "-_", 43},
  }));
  std::mt19937 random(1);
  std::vector<std::string> shown;
  for (int i = 0; i < 5000; ++i) {
    if (const std::string path = tidied("/" + random_text(alphabet, length, random)); path != "/{id}")
      shown.push_back(path);
  }
  CAPTURE(alphabet, shown);
  CHECK(shown.size() <= 5);
}

TEST_CASE("a place that takes ever-new values folds, and the pages beside them keep their names") {
  std::mt19937 random(1);
  const auto [words, visits, names_max] =
      GENERATE(table<int, int, std::size_t>({{4, 1, 60}, {4, 12, 160}, {1, 1, 160}}));
  NamedSite site;
  std::set<std::string> names;
  for (int i = 0; i < 3000; ++i) {
    std::string slug = random_word(random);
    for (int word = 1; word < words; ++word) slug += '-' + random_word(random);
    for (int visit = 0; visit < visits; ++visit) names.insert(site.name("/blog/" + slug + "/comments"));
    REQUIRE(site.name("/blog/feed") == "/blog/feed");
    if (i > 200) REQUIRE(site.name("/blog/" + slug + "/comments", 500) == "/blog/{id}/comments");
  }
  CHECK(names.size() <= names_max);
  CHECK(site.name("/blog/a-new-post/comments", 403) == "/blog/{id}/comments");
  for (int i = 0; i < 9; ++i) CHECK(site.name("/blog/search") == "/blog/{id}");
  CHECK(site.name("/blog/search") == "/blog/search");
}

TEST_CASE("when a place folds, a slug keeps its name only if it has much of the traffic") {
  std::mt19937 random(1);
  NamedSite site;
  for (int i = 0; i < 1000; ++i) site.name("/blog/the-front-page");
  for (int i = 0; i < 20; ++i) CHECK(site.name("/blog/an-old-post") == "/blog/an-old-post");
  for (int i = 0; i < 100; ++i) site.name("/blog/a-b-" + random_word(random));
  CHECK(site.name("/blog/the-front-page") == "/blog/the-front-page");
  CHECK(site.name("/blog/an-old-post") == "/blog/{id}");
}

TEST_CASE("a fixed set of pages has its names, also if they look like slugs") {
  NamedSite site;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 140; ++i) {
      REQUIRE(site.name(fmt::format("/page{}", i)) == fmt::format("/page{}", i));
      const std::string call = fmt::format("/api/get-the-thing{}", i);
      const std::string name = site.name(call);
      if (round >= 10) REQUIRE(name == call);
    }
  }
}

TEST_CASE("paths that are new in every place are forgotten, and the usual ones are not") {
  std::mt19937 random(1);
  NamedSite site;
  for (int i = 0; i < 100; ++i) site.name(fmt::format("/blog/a-b-{}", random_word(random)));
  for (int i = 0; i < 20'000; ++i) {
    std::string path = "/tree";
    for (int depth = 0; depth < 20; ++depth) path += '/' + random_text("abcdefghij", 1, random);
    site.name(path);
    REQUIRE(site.name("/blog/a-b-" + random_word(random)) == "/blog/{id}");
  }
}

TEST_CASE("a scan that is turned away takes few names, and real pages keep theirs") {
  const std::uint32_t status = GENERATE(301, 401, 444);
  NamedSite site;
  site.name("/account");
  std::set<std::string> names;
  for (int i = 0; i < 750; ++i) names.insert(site.name(fmt::format("/probe{}/x", i), status));
  CHECK(names.size() == 31);
  CHECK(names.contains(status == 301 ? "(redirected)" : "(refused)"));
  CHECK(site.name("/account", status) == "/account");
  CHECK(site.name("/checkout", 502) == "/checkout");
  for (int i = 0; i < 9; ++i) site.name("/logout", status);
  CHECK(site.name("/logout", status) == "/logout");
}

TEST_CASE("a request with no answer has the name that its path has when it is answered") {
  NamedSite site;
  for (const char* item : {"/cart/hat", "/cart/cap"}) site.name(item, 200, "cart_show");
  site.name("/cart/hat", 302, "cart_add", "POST");
  site.name("/cart/cap", 302, "cart_add", "POST");
  site.name("/cart/empty", 200, "cart_empty");
  site.name("/cart/icon.svg");
  site.name("/cart/hat", 500, "error_page");
  for (const char* slug : {"/tea", "/milk"}) site.name(slug, 200, "article");

  CHECK(site.name("/cart/hat?a=b", 502) == "cart_show");
  CHECK(site.name("/cart/shoe", 499) == "cart_show");
  CHECK(site.name("/cart/shoe", 504, "", "POST") == "cart_add");
  CHECK(site.name("/cart/empty", 502, "", "HEAD") == "cart_empty");
  CHECK(site.name("/tea", 502) == "article");
  CHECK(site.name("/cart/icon.svg", 502) == "/cart/icon.svg");
  CHECK(site.name("/cart/hat/more", 502) == "/cart/hat/more");
  CHECK(site.name("/other", 502) == "/other");
  CHECK(site.name("/cart/hat", 502, "", "GET", "blog") == "/cart/hat");
  CHECK(decoded(R"({"time":1,"status":404,"uri":"/.env"})") == "?||(not found)||404|1|0||");
  CHECK(decoded(R"({"time":1,"status":404,"uri":"/u/1","route":"/u/:id"})") == "?||/u/:id||404|1|0||");
}

TEST_CASE("rewrite rules see a path before it is folded") {
  NamedSite site({*RewriteRule::parse("^/how-to-.* -> /guide")});
  for (int i = 0; i < 200; ++i) site.name(fmt::format("/a-b-c{}", i));
  for (int i = 0; i < 10; ++i) site.name(fmt::format("/how-to-do{}", i));
  CHECK(site.name("/how-to-brew") == "/guide");
}

TEST_CASE("many rewrite rules give what each gives in turn, whatever memory their set has") {
  const std::int64_t set_bytes = GENERATE(1, 4'000, 12'000, 40'000, 8 << 20);
  std::mt19937 random(1);
  const auto one_of = [&](std::initializer_list<const char*> texts) { return texts.begin()[random() % texts.size()]; };
  int changed = 0;
  for (int round = 0; round < 40; ++round) {
    std::vector<RewriteRule> rules;
    std::string listing;
    for (std::size_t count = random() % 30; rules.size() < count;) {
      std::string rule = one_of({"", "", "^", "(?i)", "\\b"});
      for (int part = 0; part < 3; ++part)
        rule += one_of({"a", "A", "b", "/", "é", ".", "[0-9]+", "b*", "(a|/1)", "\\C"});
      rule += fmt::format("{} -> {}", one_of({"", "", "$", "|^$"}), one_of({"", "a", "/1", "b\\0", "é/"}));
      rules.push_back(RewriteRule::parse(rule).value());
      listing += rule + '\n';
    }
    Rewriter rewriter(rules, set_bytes);
    for (int i = 0; i < 50; ++i) {
      std::string name;
      for (std::size_t left = random() % 10; left > 0; --left) name += one_of({"a", "A", "b", "/", "é", "1"});
      std::string expected = name;
      for (const RewriteRule& rule : rules) rule.apply(expected);
      CAPTURE(set_bytes, listing, name);
      REQUIRE(rewriter.rewrite(name) == expected);
      changed += expected != name ? 1 : 0;
    }
  }
  CHECK(changed > 500);
}

TEST_CASE("a request that was given up on is known long after") {
  CountedIds ids;
  CHECK(ids.add("late", {.status = 504, .time = 60}));
  for (int i = 0; i < 20'000; ++i) REQUIRE(ids.add(std::to_string(i), {.status = 200, .time = 1}));
  CHECK_FALSE(ids.add("late", {.status = 200, .time = 150}));
  CHECK_FALSE(ids.add("19999", {.status = 504, .time = 2}));
  CHECK(ids.add("late", {.status = 504, .time = 60}));
}

}  // namespace pinbad::ingest
