// The C API's tests: api MANIFEST. `scripts/c-check` builds and runs them, in a folder that they may write to.
#include <math.h>

#include "rig.h"

typedef struct {
  char other;
  float facing;
  uint64_t id;
  float at[3];
} Entity;

static void an_engines_own_structs_go_in_and_come_out_smoothed(void) {
  Rig rig = join();
  RepgraphHandle layout;
  OK(repgraph_layout_new(rig.schema, "Mover", sizeof(Entity), &layout));
  OK(repgraph_layout_add(layout, "yaw", REPGRAPH_FIELD_TYPE_F32, REPGRAPH_PLACE(Entity, facing)));
  OK(repgraph_layout_add(layout, "position", REPGRAPH_FIELD_TYPE_F32, REPGRAPH_PLACE(Entity, at)));
  Entity own[2] = {{.at = {0, 1, 0}}, {.at = {0, 2, 0}}}, newest[2] = {{.other = 'x'}}, sampled[2] = {{0}};
  OK(repgraph_server_spawn(rig.server, layout, &own->id, sizeof *own, own, 0, 2));
  for (int step = 1; step <= 60; step++) {
    own[1].at[0] = (float)step;
    OK(repgraph_server_write(rig.server, layout, &own->id, sizeof *own, own, 0, 2));
    tick(&rig);
  }
  double drawn[3][3];
  const uint64_t ids[] = {own[0].id, own[1].id, 999};
  OK(repgraph_client_read(rig.client, layout, ids, 0, newest, 0, 2));
  OK(repgraph_client_sample(rig.client, layout, ids, 0, sampled, 0, 2));
  OK(repgraph_client_sample_positions(rig.client, ids, 0, drawn[0], 0, 3));
  EXPECT(newest[0].other == 'x' && newest[0].at[1] == 1 && newest[1].at[0] == 60);
  EXPECT(sampled[1].at[0] > 55 && sampled[1].at[0] < 60 && fabs(drawn[1][0] - sampled[1].at[0]) < 1e-3);
  EXPECT(isnan(drawn[2][0]));

  OK(repgraph_server_despawn(rig.server, &own[1].id, 0, 1));
  RepgraphClientEvent removed = client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_REMOVED);
  OK(repgraph_client_read(rig.client, layout, &removed.actor, 0, newest, 0, 1));
  EXPECT(removed.reason == REPGRAPH_REMOVE_REASON_DESTROYED && newest[0].at[1] == 2);
  OK(repgraph_free(layout));
  leave(&rig);
}

static void a_component_comes_and_goes_with_a_change(void) {
  Rig rig = join();
  uint64_t id = spawn_hero(&rig, 0), mask = 0;
  OK(repgraph_server_possess(rig.server, rig.connection, id));
  settle(&rig);
  OK(repgraph_client_set_user_data(rig.client, id, 77));
  OK(repgraph_schema_find_mask(rig.schema, "Hero", "Shield", &mask));
  GameHero hero = {.name = text("Ada"), .charge = 2, .Shield = true, .Shield_charge = 500}, old, seen;
  for (int turn = 0; turn < 2; turn++, hero.Shield = false) {
    OK(repgraph_server_write(rig.server, rig.heroes, &id, 0, &hero, 0, 1));
    RepgraphClientEvent change = client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_CHANGED);
    EXPECT(mask == GameHero_Shield_MASK && change.changed & mask && !(change.changed & GameHero_name_MASK));
    OK(repgraph_client_read_old(rig.client, rig.heroes, &old));
    OK(repgraph_client_read(rig.client, rig.heroes, &id, 0, &seen, 0, 1));
    EXPECT(change.user_data == 77 && old.Shield != hero.Shield && old.charge == 1 + turn && says(seen.name, "Ada"));
    EXPECT(seen.Shield == hero.Shield && seen.Shield_charge == (hero.Shield ? 500 : 0));
  }
  leave(&rig);
}

static void a_value_of_every_type_goes_there_and_back(void) {
  Rig rig = join();
  const RepgraphSlice words[] = {text("a"), text("")};
  const GameEchoScoresEntry score = {text("x"), -5};
  GameEcho echo = {.seen = text("é"), .small = -128, .wide = UINT64_MAX, .exact = 0.1, .rotation = {0, 0, 0, 1}};
  echo.maybe.has_value = echo.maybe.value.has_value = true;
  echo.maybe.value.value = -300;
  echo.words = (RepgraphSlice){words, 2};
  echo.scores = (RepgraphSlice){&score, 1};
  echo.mood = GameMood_Cross;
  echo.orders[2] = (GameOrder){.variant = GameOrderVariant_Say, .Say = {text("hi"), 2}};
  OK(repgraph_client_send(rig.client, GameEcho_CALL, &echo, sizeof echo));
  RepgraphServerEvent heard = server_hears(&rig, REPGRAPH_SERVER_EVENT_KIND_MESSAGE);
  OK(repgraph_server_send(rig.server, heard.connection, heard.call, heard.data.data, heard.data.length));
  const GameEcho *back = client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_MESSAGE).data.data;
  const GameEchoScoresEntry *entry = back->scores.data;
  EXPECT(says(back->seen, "é") && back->small == -128 && back->wide == UINT64_MAX && back->exact == 0.1);
  EXPECT(back->rotation[3] == 1 && back->maybe.value.value == -300 && back->mood == GameMood_Cross);
  EXPECT(back->words.length == 2 && says(*(const RepgraphSlice *)back->words.data, "a"));
  EXPECT(says(entry->key, "x") && entry->value == -5 && back->orders[0].variant == GameOrderVariant_Wait);
  EXPECT(says(back->orders[2].Say.line, "hi") && back->orders[2].Say.times == 2);

  echo.mood = 9;
  FAILS(repgraph_client_send(rig.client, GameEcho_CALL, &echo, sizeof echo), INVALID, "no variant 9");
  echo.words = (RepgraphSlice){NULL, 1};
  FAILS(repgraph_client_send(rig.client, GameEcho_CALL, &echo, sizeof echo), NULL, "a list");
  echo.seen = (RepgraphSlice){"", SIZE_MAX};
  FAILS(repgraph_client_send(rig.client, GameEcho_CALL, &echo, sizeof echo), INVALID, "max_len");
  echo.seen = text("\xff");
  FAILS(repgraph_client_send(rig.client, GameEcho_CALL, &echo, sizeof echo), INVALID, "UTF-8");
  leave(&rig);
}

static void a_player_calls_steers_and_leaves_its_pawn_behind(void) {
  Rig rig = join();
  uint64_t id = spawn_hero(&rig, 0);
  OK(repgraph_server_possess(rig.server, rig.connection, id));
  settle(&rig);
  RepgraphActorInfo actor;
  REPGRAPH_INIT(actor);
  OK(repgraph_client_actor_info(rig.client, id, &actor));
  EXPECT(actor.is_possessed && actor.is_owned && actor.class_index == GameHero_CLASS);
  const GameEquip equip = {{true, 9}};
  OK(repgraph_client_call(rig.client, id, GameEquip_CALL, &equip, sizeof equip));
  RepgraphServerEvent call = server_hears(&rig, REPGRAPH_SERVER_EVENT_KIND_CALL);
  EXPECT(call.actor == id && ((const GameEquip *)call.data.data)->Item0.value == 9);
  OK(repgraph_server_call(rig.server, id, GameCheer_CALL, NULL, 0));
  EXPECT(client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_CALL).call == GameCheer_CALL);

  RepgraphClientInfo info;
  RepgraphInputInfo input;
  REPGRAPH_INIT(info);
  REPGRAPH_INIT(input);
  GameStick got = {0};
  for (int ticks = 0; ticks < 30; ticks++) {
    while (repgraph_client_info(rig.client, &info) == REPGRAPH_STATUS_OK && info.next_input_tick) {
      GameStick stick = {0.3f};
      OK(repgraph_client_send_input(rig.client, &stick, sizeof stick));
      EXPECT(stick.x == 0.25f);
    }
    while (repgraph_server_poll_input(rig.server, &input, &got, sizeof got) == REPGRAPH_STATUS_OK) continue;
    tick(&rig);
  }
  EXPECT(got.x == 0.25f && input.connection == rig.connection && input.age == 0);

  OK(repgraph_client_disconnect(rig.client, "bye"));
  RepgraphServerEvent end = server_hears(&rig, REPGRAPH_SERVER_EVENT_KIND_DISCONNECTED);
  EXPECT(end.reason == REPGRAPH_DISCONNECT_REASON_BY_CLIENT && says(end.data, "closed by the client: bye"));
  EXPECT(end.owned.length == 1 && *(const uint64_t *)end.owned.data == id);
  FAILS(repgraph_server_set_budget(rig.server, rig.connection, 9000), STALE, "has ended");
  leave(&rig);
}

static void each_rule_of_relevancy_shows_and_hides(void) {
  Rig rig = join();
  const RepgraphHandle server = rig.server;
  const uint64_t far = spawn_hero(&rig, 500), me = rig.connection;
  const float origin[3] = {0, 0, 0}, beside[3] = {490, 0, 0};
#define LEAVES(call, count) (OK(call), EXPECT(settle(&rig) == (count)))
  LEAVES(repgraph_server_move_viewers(server, &me, 0, origin, 0, NULL, 0, 1), 0);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_always_relevant(server, far, on), (size_t)on);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_listed(server, me, far, on), (size_t)on);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_owner(server, far, on ? me : 0), (size_t)on);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_cull_distance(server, far, on ? 600 : 50), (size_t)on);
  LEAVES(repgraph_server_set_in_group(server, far, 3, true), 0);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_subscribed(server, me, 3, on), (size_t)on);
  LEAVES(repgraph_server_move_viewers(server, &me, 0, beside, 0, beside, 0, 1), 1);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_hidden(server, far, on), (size_t)!on);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_concealed(server, me, far, on), (size_t)!on);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_set_space(server, far, on), (size_t)!on);
  LEAVES(repgraph_server_set_level(server, far, 4), 0);
  LEAVES(repgraph_client_set_level_loaded(rig.client, 4, true), 1);
  const uint64_t rider = spawn_hero(&rig, 0);
  for (int on = 1; on >= 0; on--) LEAVES(repgraph_server_attach(server, rider, on ? far : 0), (size_t)(1 + on));

  RepgraphActorInfo info;
  REPGRAPH_INIT(info);
  LEAVES(repgraph_server_set_dormancy(server, far, REPGRAPH_DORMANCY_PARTIAL), 1);
  for (int on = 1; on >= 0; on--) {
    LEAVES(repgraph_server_set_dormant_for(server, me, far, on), 1);
    OK(repgraph_client_actor_info(rig.client, far, &info));
    EXPECT(info.is_dormant == on);
  }
  OK(repgraph_server_begin_play(server));
  EXPECT(client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_BEGIN_PLAY).actor == far);
  OK(repgraph_server_tear_off(server, far));
  EXPECT(client_hears(&rig, REPGRAPH_CLIENT_EVENT_KIND_REMOVED).reason == REPGRAPH_REMOVE_REASON_TORN_OFF);
  leave(&rig);
}

static void a_property_goes_to_its_group_even_if_that_is_zero(void) {
  const char *flags = "{\"format\": 1, \"classes\": [{\"name\": \"Flag\", \"settings\": {\"always_relevant\": true},"
                      "\"properties\": [{\"name\": \"is_up\", \"condition\": \"group\", \"type\": \"bool\"}]}]}";
  Rig rig = {0};
  RepgraphHandle layout;
  uint64_t flag = 0;
  bool is_up = true;
  OK(repgraph_schema_from_manifest(flags, &rig.schema));
  OK(repgraph_layout_new(rig.schema, "Flag", sizeof is_up, &layout));
  OK(repgraph_layout_add(layout, "is_up", REPGRAPH_FIELD_TYPE_BOOL, 0, sizeof is_up));
  let_in(&rig);
  OK(repgraph_server_spawn(rig.server, layout, &flag, 0, &is_up, 0, 1));
  OK(repgraph_server_set_subscribed(rig.server, rig.connection, 0, true));
  for (int is_set = 0; is_set <= 1; is_set++) {
    LEAVES(repgraph_server_set_property_group(rig.server, flag, 0, is_set), 1);
    OK(repgraph_client_read(rig.client, layout, &flag, 0, &is_up, 0, 1));
    EXPECT(is_up == is_set);
  }
  const RepgraphHandle all[] = {layout, rig.schema, rig.server, rig.client};
  for (size_t at = 0; at < 4; at++) OK(repgraph_free(all[at]));
}

static void a_save_brings_back_actors_under_their_ids(void) {
  Rig first = join(), second = join();
  uint64_t id = spawn_hero(&first, 12), listed = 0;
  size_t lost = 1, count = 0;
  GameHero hero;
  OK(repgraph_server_save(first.server, "world.save"));
  OK(repgraph_server_restore(second.server, "world.save", &lost));
  OK(repgraph_server_actors(second.server, GameHero_CLASS, &listed, 1, &count));
  OK(repgraph_server_read(second.server, second.heroes, &listed, 0, &hero, 0, 1));
  EXPECT(lost == 0 && count == 1 && listed == id && hero.position[0] == 12 && says(hero.name, "Ada"));
  FAILS(repgraph_server_restore(second.server, "missing.save", NULL), IO, "missing.save");
  leave(&first);
  leave(&second);
}

static void each_mistake_is_a_code_and_a_message(void) {
  Rig rig = join();
  RepgraphHandle out = 0;
  uint64_t hero = spawn_hero(&rig, 0), ids[2] = {0};
  GameMover movers[2] = {{.yaw = 0}, {.position = {NAN, 0, 0}}};
  size_t count = 0;
  FAILS(repgraph_schema_from_manifest(NULL, &out), NULL, "json is null");
  FAILS(repgraph_server_new(rig.schema, NULL, NULL), NULL, "server is null");
  FAILS(repgraph_server_poll_event(rig.server, NULL), NULL, "event is null");
  FAILS(repgraph_server_write(rig.server, rig.heroes, &hero, 0, NULL, 0, 1), NULL, "structs is null");
  FAILS(repgraph_server_tick(0, 0), NULL, "zero");

  FAILS(repgraph_server_tick(rig.client, 0), WRONG_TYPE, "a client was given for a server");
  FAILS(repgraph_server_write(rig.server, rig.server, &hero, 0, movers, 0, 1), WRONG_TYPE, "for a layout");
  FAILS(repgraph_server_write(rig.server, rig.movers, &hero, 0, movers, 0, 1), WRONG_TYPE, "is a Hero");
  FAILS(repgraph_layout_add(rig.movers, "yaw", REPGRAPH_FIELD_TYPE_U32, 0, 4), WRONG_TYPE, "FIELD_TYPE_F32");
  FAILS(repgraph_server_broadcast(rig.server, GameStick_CALL, movers, 8), WRONG_TYPE, "Stick takes 4 bytes");

  RepgraphServerEvent unsized = {0};
  FAILS(repgraph_server_poll_event(rig.server, &unsized), SHORT_BUFFER, "struct_size");
  FAILS(repgraph_layout_add(rig.movers, "yaw", REPGRAPH_FIELD_TYPE_F32, SIZE_MAX, 4), SHORT_BUFFER, "ends past");
  FAILS(repgraph_server_spawn(rig.server, rig.movers, ids, 0, movers, 4, 2), SHORT_BUFFER, "stride");
  FAILS(repgraph_schema_manifest(rig.schema, NULL, 0, &count), SHORT_BUFFER, "room for 0");
  EXPECT(count == strlen(manifest) + 1);

  FAILS(repgraph_layout_add(rig.movers, "jaw", REPGRAPH_FIELD_TYPE_F32, 0, 4), INVALID, "only: position, yaw");
  FAILS(repgraph_server_spawn(rig.server, rig.movers, ids, 0, movers, 0, 2), INVALID, "Mover.position is NaN");
  OK(repgraph_server_actors(rig.server, GameMover_CLASS, NULL, 0, &count));
  FAILS(repgraph_server_receive(rig.server), INVALID, "not on QUIC");

  FAILS(repgraph_server_accept(rig.server, 77), STALE, "connection 77 ");
  const RepgraphServerConfig deaf = {.struct_size = sizeof deaf, .health = "127.0.0.1:0"};
  FAILS(repgraph_server_new(rig.schema, &deaf, ids), INVALID, "set listen too");
  const RepgraphServerConfig hasty_server = {.struct_size = sizeof hasty_server, .timeout_ms = 500};
  const RepgraphClientConfig hasty_client = {.struct_size = sizeof hasty_client, .timeout_ms = 1};
  FAILS(repgraph_server_new(rig.schema, &hasty_server, ids), INVALID, "timeout_ms is 500; it must be over 500");
  FAILS(repgraph_client_new(rig.schema, &hasty_client, ids), INVALID, "timeout_ms is 1; it must be over 500");

  // A layout remembers the actors of its last call.
  GameHero whole;
  OK(repgraph_server_read(rig.server, rig.heroes, &hero, 0, &whole, 0, 1));
  OK(repgraph_server_despawn(rig.server, &hero, 0, 1));
  FAILS(repgraph_server_write(rig.server, rig.heroes, &hero, 0, &whole, 0, 1), STALE, "despawned");
  FAILS(repgraph_server_flush(rig.server, hero), STALE, "despawned");
  for (uint64_t wild = 0x123456789, tries = 0; tries < 1000; tries++, wild = wild * 6364136223846793005u + 1) {
    const uint64_t near = wild >> tries % 64;
    EXPECT(repgraph_server_tick(wild, 0) < 0 && repgraph_free(wild) == REPGRAPH_STATUS_STALE);
    EXPECT(near == rig.connection || repgraph_server_accept(rig.server, near) == REPGRAPH_STATUS_STALE);
    EXPECT(near == rig.connection || repgraph_server_handle_datagram(rig.server, near, "x", 1, 0) == REPGRAPH_STATUS_STALE);
  }
  leave(&rig);
  FAILS(repgraph_server_tick(rig.server, 0), STALE, "was freed");
}

static void a_builder_declares_a_message_and_an_input(void) {
  const RepgraphClassDeclaration classes[] = {{.struct_size = sizeof *classes, .name = "Rock"},
                                              {.struct_size = sizeof *classes, .name = "Boat"}};
  const RepgraphCallDeclaration calls[] = {{.struct_size = sizeof *calls, .name = "Helm", .kind = "input"},
                                           {.struct_size = sizeof *calls, .name = "Vote", .kind = "message"}};
  const RepgraphPropertyDeclaration number = {
    .struct_size = sizeof number, .name = "number", .field_type = REPGRAPH_FIELD_TYPE_U32};
  RepgraphHandle builder;
  Rig rig = {0};
  OK(repgraph_builder_new(&builder));
  for (int at = 0; at < 2; at++) {
    OK(repgraph_builder_add_class(builder, &classes[at]));
    OK(repgraph_builder_add_call(builder, &calls[at]));
    OK(repgraph_builder_add_property(builder, &number));
  }
  OK(repgraph_builder_build(builder, &rig.schema));
  uint32_t boat = 0, vote = 0, choice = 7;
  OK(repgraph_schema_find_class(rig.schema, "Boat", &boat));
  OK(repgraph_schema_find_call(rig.schema, "Vote", &vote));
  EXPECT(boat == 1 && vote == 1);
  FAILS(repgraph_schema_find_call(rig.schema, "Veto", &vote), INVALID, "Veto");

  let_in(&rig);
  OK(repgraph_client_send(rig.client, vote, &choice, sizeof choice));
  RepgraphServerEvent message = server_hears(&rig, REPGRAPH_SERVER_EVENT_KIND_MESSAGE);
  EXPECT(message.call == vote && *(const uint32_t *)message.data.data == 7);
  settle(&rig);
  OK(repgraph_client_send_input(rig.client, &choice, sizeof choice));
  const RepgraphHandle all[] = {builder, rig.schema, rig.server, rig.client};
  for (size_t at = 0; at < 4; at++) OK(repgraph_free(all[at]));
}

static void a_later_header_works_until_it_sets_a_new_field(void) {
  Rig rig = join();
  struct {
    RepgraphServerConfig config;
    uint64_t added;
  } later = {{.struct_size = sizeof later}, 0};
  RepgraphHandle server = 0;
  OK(repgraph_server_new(rig.schema, &later.config, &server));
  OK(repgraph_free(server));
  later.added = 1;
  FAILS(repgraph_server_new(rig.schema, &later.config, &server), INVALID, "later release");
  leave(&rig);
}

int main(int count, char **words) {
  FILE *file = count == 2 ? fopen(words[1], "rb") : NULL;
  if (!file) return 2;
  EXPECT(fread(manifest, 1, sizeof manifest - 1, file) > 0);
  fclose(file);
  an_engines_own_structs_go_in_and_come_out_smoothed();
  a_component_comes_and_goes_with_a_change();
  a_value_of_every_type_goes_there_and_back();
  a_player_calls_steers_and_leaves_its_pawn_behind();
  each_rule_of_relevancy_shows_and_hides();
  a_property_goes_to_its_group_even_if_that_is_zero();
  a_save_brings_back_actors_under_their_ids();
  each_mistake_is_a_code_and_a_message();
  a_builder_declares_a_message_and_an_input();
  a_later_header_works_until_it_sets_a_new_field();
  puts("the C API's tests pass");
  return 0;
}
