/* A world of falling boxes, for Bullet to simulate. */
#ifndef SCENE_H
#define SCENE_H

#include <LinearMath/btQuickprof.h>
#include <btBulletDynamicsCommon.h>

#include <memory>
#include <vector>

class scene {
  public:
    explicit scene(int boxes) {
        BT_PROFILE("load");
        add_body(&ground, 0, btVector3(0, -1, 0));
        for (int i = 0; i < boxes; i++) {
            const int stack = i / 5, row = stack / 30;
            add_body(&box, 1,
                     btVector3(btScalar(stack % 30) * 1.5f, btScalar(i % 5) * 1.01f + 0.5f, btScalar(row) * 1.5f));
        }
    }
    /* Bullet calls it inside each step, where a game runs its own rules. */
    void call_in_each_step(btInternalTickCallback rules) { world.setInternalTickCallback(rules); }
    void step() {
        BT_PROFILE("step");
        world.stepSimulation(btScalar(1) / 60, 0);
    }

  private:
    void add_body(btCollisionShape *shape, btScalar mass, const btVector3 &place) {
        btVector3 inertia(0, 0, 0);
        shape->calculateLocalInertia(mass, inertia);
        bodies.emplace_back(new btRigidBody(mass, nullptr, shape, inertia));
        bodies.back()->getWorldTransform().setOrigin(place);
        bodies.back()->setActivationState(DISABLE_DEACTIVATION); /* so that every frame has the same work */
        world.addRigidBody(bodies.back().get());
    }

    btBoxShape ground{btVector3(500, 1, 500)}, box{btVector3(0.5, 0.5, 0.5)};
    std::vector<std::unique_ptr<btRigidBody>> bodies;
    btDefaultCollisionConfiguration configuration;
    btCollisionDispatcher dispatcher{&configuration};
    btDbvtBroadphase broadphase;
    btSequentialImpulseConstraintSolver solver;
    btDiscreteDynamicsWorld world{&dispatcher, &broadphase, &solver, &configuration};
};

#endif
