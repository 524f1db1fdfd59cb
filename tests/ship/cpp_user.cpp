/* The C++ header. test_installed.c builds this with each compiler, under strict warnings. */
#include <reagent/reagent.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define REQUIRE(condition)                                                                         \
  if (!(condition)) std::exit(std::printf("line %d: %s\n", __LINE__, #condition) > 0)

static bool error_holds(const std::string &part) {
  bool holds = std::strstr(rg_error_message(), part.c_str()) != nullptr;
  rg_clear_error();
  return holds;
}

static void operators() {
  RG_SCOPE;
  rg_array x = rg_arange(RG_F32, 1, 5);
  REQUIRE(rg_item(rg_sum(2 * x - x / 2 + (1.0f - -x))) == 29);
  REQUIRE(rg_item(rg_sum(x >= 2)) == 3 && rg_item(rg_sum(2u > x)) == 1);
  REQUIRE(rg_item(rg_sum(rg_abs(x * std::complex<float>(3, 4)))) == 50);
  rg_at(x, 0) += 10;
  x *= x;
  REQUIRE(rg_item(rg_sum(x)) == 150);
  int line = (x + rg_zeros(RG_F32, RG_SHAPE(3)), __LINE__);
  REQUIRE(error_holds("cpp_user.cpp:" + std::to_string(line)));
}

static void a_function_owns_its_lambda() {
  auto factor = std::make_shared<double>(3);
  rg::owned<rg_fn> kept;
  {
    rg::scope inner;
    auto cube = [factor](const rg_array &x) { return *factor * x * x * x; };
    kept = rg::owned(rg_jit(rg_grad(rg::func(cube))));
  }
  RG_SCOPE;
  REQUIRE(rg_item(rg_call1(*kept, 2.0)) == 36 && factor.use_count() == 2);
  kept = {};
  REQUIRE(factor.use_count() == 1);
}

static void an_exception_becomes_an_error() {
  RG_SCOPE;
  rg_call(rg_jit(rg::func([](rg_list) { throw std::runtime_error("no luck"); })), 1);
  REQUIRE(error_holds("no luck"));
}

static void owned_handles_move() {
  std::vector<rg::owned<rg_array>> arrays;
  for (int i = 0; i < 10; i++) {
    RG_SCOPE;
    arrays.emplace_back(rg_copy(i));
  }
  rg_array last = *arrays.back();
  REQUIRE(rg_item(*arrays[3]) == 3 && rg_is_valid(last));
  arrays.clear();
  REQUIRE(!rg_is_valid(last));
}

int main() {
  operators();
  a_function_owns_its_lambda();
  an_exception_becomes_an_error();
  owned_handles_move();
  return rg_failed();
}
