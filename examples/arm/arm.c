/* Controls a simulated 7-joint arm, with its dynamics and their Jacobian computed at every tick.
 *
 * The compiled function reads and writes the loop's own C arrays, so a tick allocates nothing. */
#include "../common/common.h"

#include <math.h>
#include <stdio.h>

enum { JOINTS = 7, STATE = 2 * JOINTS, TICKS = 20000 };
static const double tick = 1e-3, gravity = 9.81, friction = 0.5; /* in SI units */

/* Each link is a uniform rod along its own z axis, and turns about an axis at its foot. */
static const double radius = 0.06;
static const struct {
  double x, y, z, length, mass;
} links[JOINTS] = {{0, 0, 1, 0.20, 4.0},  {0, 1, 0, 0.20, 4.0}, {0, 0, 1, 0.22, 3.0},
                   {0, -1, 0, 0.18, 2.7}, {0, 0, 1, 0.22, 1.7}, {0, 1, 0, 0.08, 1.8},
                   {0, 0, 1, 0.05, 0.3}};

static rg_array vector(double x, double y, double z) {
  return rg_from(((double[]){x, y, z}), RG_F64, RG_SHAPE(3));
}

static rg_array axis_of(int i) { return vector(links[i].x, links[i].y, links[i].z); }

/* The matrix that turns about a unit axis, by Rodrigues' formula. */
static rg_array rotation(rg_array axis, rg_array angle) {
  rg_array identity = rg_eye(RG_F64, 3), skew = rg_cross(identity, axis);
  rg_array inward = rg_mul(rg_sub(1, rg_cos(angle)), rg_matmul(skew, skew));
  return rg_add(identity, rg_add(rg_mul(rg_sin(angle), skew), inward));
}

/* How a link moves, in its own frame: its angular velocity and acceleration, and the acceleration
 * of its foot. */
typedef struct {
  rg_array spin, spin_rate, foot;
} Motion;

static rg_array acceleration_at(Motion m, rg_array point) {
  rg_array centripetal = rg_cross(m.spin, rg_cross(m.spin, point));
  return rg_add(m.foot, rg_add(rg_cross(m.spin_rate, point), centripetal));
}

/* The joint torques that a motion needs, by the recursive Newton-Euler method. */
static rg_array torques_for(rg_array angles, rg_array speeds, rg_array accelerations) {
  rg_array turns[JOINTS]; /* from each link's frame to its parent's */
  Motion motions[JOINTS], m = {vector(0, 0, 0), vector(0, 0, 0), vector(0, 0, gravity)};
  for (int i = 0; i < JOINTS; i++) {
    rg_array axis = axis_of(i), turn = turns[i] = rotation(axis, rg_at(angles, i));
    rg_array own = rg_mul(axis, rg_at(speeds, i)), carried = rg_matmul(m.spin, turn);
    rg_array own_rate = rg_add(rg_mul(axis, rg_at(accelerations, i)), rg_cross(carried, own));
    m = motions[i] = (Motion){rg_add(carried, own), rg_add(rg_matmul(m.spin_rate, turn), own_rate),
                              rg_matmul(m.foot, turn)};
    m.foot = acceleration_at(m, vector(0, 0, links[i].length));
  }

  rg_array torques[JOINTS], force = vector(0, 0, 0), moment = vector(0, 0, 0);
  for (int i = JOINTS - 1; i >= 0; i--) {
    m = motions[i];
    double length = links[i].length, bending = (3 * radius * radius + length * length) / 12;
    rg_array tip = vector(0, 0, length), centre = vector(0, 0, length / 2);
    rg_array inertia = rg_mul(links[i].mass, vector(bending, bending, radius * radius / 2));
    rg_array push = rg_mul(links[i].mass, acceleration_at(m, centre));
    rg_array twist =
        rg_add(rg_mul(inertia, m.spin_rate), rg_cross(m.spin, rg_mul(inertia, m.spin)));
    moment = rg_add(rg_add(moment, twist), rg_add(rg_cross(tip, force), rg_cross(centre, push)));
    torques[i] = rg_vecdot(moment, axis_of(i));
    force = rg_matmul(turns[i], rg_add(force, push));
    moment = rg_matmul(turns[i], moment);
  }
  return rg_add(rg_stack(rg_list_from(torques, JOINTS)), rg_mul(friction, speeds));
}

/* `state` is the angles and then the speeds. The torques are linear in the accelerations, and that
 * Jacobian is the mass matrix. */
static rg_array accelerations_of(rg_array state, rg_array torques) {
  rg_list parts = rg_split(state, 2);
  rg_array none = rg_zeros_like(torques);
  rg_array mass = rg_call1(rg_jacobian(rg_func(torques_for), RG_WRT(2)), parts, none);
  return rg_solve(mass, rg_sub(torques, rg_call1(rg_func(torques_for), parts, none)));
}

/* Computed-torque control: asks for a critically damped approach, within the motors' limits. */
static rg_list control(rg_array state, rg_array target) {
  rg_array angles = rg_at(state, RG_RANGE(0, JOINTS)),
           speeds = rg_at(state, RG_RANGE(JOINTS, STATE));
  rg_array wanted = rg_sub(rg_mul(25, rg_sub(target, angles)), rg_mul(10, speeds));
  rg_array torques = rg_clip(torques_for(angles, speeds, wanted), -60, 60);
  return rg_list_of(torques, accelerations_of(state, torques),
                    rg_call1(rg_jacobian(rg_func(accelerations_of)), state, torques));
}

static rg_array finite_differences(rg_array state, rg_array torques) {
  rg_fn each = rg_vmap(rg_func(accelerations_of), RG_IN_AXES(0, RG_SHARED), RG_OUT_AXES(1));
  rg_array nudges = rg_mul(1e-6, rg_eye(RG_F64, STATE));
  return rg_div(rg_sub(rg_call1(each, rg_add(state, nudges), torques),
                       rg_call1(each, rg_sub(state, nudges), torques)),
                2e-6);
}

int main(void) {
  RG_SCOPE;
  static double now[STATE] = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 1, -1, 1, -1, 1, -1, 1};
  static double goal[JOINTS] = {1.5, -0.8, 0.6, 1.4, -1.0, 0.9, -2.0};
  static double command[JOINTS], acceleration[JOINTS], sensitivity[JOINTS][STATE], latency[TICKS];
  rg_array state = rg_wrap(now, RG_F64, RG_SHAPE(STATE));
  rg_array target = rg_wrap(goal, RG_F64, RG_SHAPE(JOINTS));
  rg_array torques = rg_wrap(command, RG_F64, RG_SHAPE(JOINTS));
  rg_array jacobian = rg_wrap(sensitivity, RG_F64, RG_SHAPE(JOINTS, STATE));
  rg_list out = rg_list_of(torques, rg_wrap(acceleration, RG_F64, RG_SHAPE(JOINTS)), jacobian);

  rg_fn controller = rg_jit(rg_func(control));
  if (rg_call_into(controller, out, state, target) != RG_OK) return 1;
  printf("the Jacobian starts with norm %.6e\n", rg_item(rg_vector_norm(jacobian)));
  rg_array estimate = rg_call1(rg_jit(rg_func(finite_differences)), state, torques);
  check("its distance from finite differences", relative_error(jacobian, estimate), 1e-6);

  for (int t = 0; t < TICKS; t++) {
    double start = seconds();
    if (rg_call_into(controller, out, state, target) != RG_OK) return 1;
    latency[t] = 1e6 * (seconds() - start);
    for (int j = 0; j < JOINTS; j++) {
      now[JOINTS + j] += tick * acceleration[j];
      now[j] += tick * now[JOINTS + j];
    }
    if (t % 400 == 0 && t <= 2000)
      printf("%.1f s: the elbow is at %.3f rad, with %.1f N m\n", t * tick, now[3], command[3]);
  }

  rg_array times = rg_wrap(latency, RG_F64, RG_SHAPE(TICKS));
  printf("latency: median %.2f us, 99.9th percentile %.2f us\n", rg_item(rg_median(times)),
         rg_item(rg_quantile(times, 0.999)));
  check("distance from the target", relative_error(rg_at(state, RG_RANGE(0, JOINTS)), target),
        1e-9);
  return rg_failed();
}
