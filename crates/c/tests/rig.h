// A server and one client of the showcase's schema, joined by function calls, in virtual time.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "game.h"

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == REPGRAPH_STATUS_OK)
#define FAILS(call, status, words) EXPECT((call) == REPGRAPH_STATUS_##status && strstr(repgraph_error(), words))

typedef struct {
  RepgraphHandle schema, server, client, movers, heroes;
  uint64_t connection, now;
} Rig;

static char manifest[1 << 16];

static void expect(bool is_true, const char *what, int line) {
  if (is_true) return;
  fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, what, repgraph_error());
  exit(1);
}

static RepgraphSlice text(const char *words) {
  RepgraphSlice slice = {words, strlen(words)};
  return slice;
}

static bool says(RepgraphSlice slice, const char *words) {
  return slice.length == strlen(words) && strcmp(slice.data, words) == 0;
}

static void tick(Rig *rig) {
  RepgraphSlice datagram;
  uint64_t to;
  rig->now += 33333333;
  OK(repgraph_server_tick(rig->server, rig->now));
  while (repgraph_server_poll_datagram(rig->server, &to, &datagram) == REPGRAPH_STATUS_OK) {
    EXPECT(to == rig->connection);
    OK(repgraph_client_handle_datagram(rig->client, datagram.data, datagram.length, rig->now));
  }
  OK(repgraph_client_receive(rig->client, rig->now));
  while (repgraph_client_poll_datagram(rig->client, rig->now, &datagram) == REPGRAPH_STATUS_OK)
    repgraph_server_handle_datagram(rig->server, rig->connection, datagram.data, datagram.length, rig->now);
}

static RepgraphServerEvent server_hears(Rig *rig, uint32_t kind) {
  RepgraphServerEvent event;
  REPGRAPH_INIT(event);
  for (int ticks = 0; event.kind != kind;) {
    if (repgraph_server_poll_event(rig->server, &event) == REPGRAPH_STATUS_OK) continue;
    EXPECT(ticks++ < 100);
    tick(rig);
  }
  return event;
}

static RepgraphClientEvent client_hears(Rig *rig, uint32_t kind) {
  RepgraphClientEvent event;
  REPGRAPH_INIT(event);
  for (int ticks = 0; event.kind != kind;) {
    if (repgraph_client_poll_event(rig->client, &event) == REPGRAPH_STATUS_OK) continue;
    EXPECT(ticks++ < 100);
    tick(rig);
  }
  return event;
}

// Runs a second, and gives how many actors the client then holds.
static size_t settle(Rig *rig) {
  RepgraphClientEvent event;
  uint64_t ids[16];
  size_t count = 0;
  REPGRAPH_INIT(event);
  for (int ticks = 0; ticks < 30; ticks++) tick(rig);
  while (repgraph_client_poll_event(rig->client, &event) == REPGRAPH_STATUS_OK) continue;
  OK(repgraph_client_actors(rig->client, -1, ids, 16, &count));
  return count;
}

// Makes the server and the client for the rig's schema, and connects them.
static void let_in(Rig *rig) {
  RepgraphClientConfig config;
  REPGRAPH_INIT(config);
  config.login = text("Ada");
  config.nonce = 1;
  OK(repgraph_server_new(rig->schema, NULL, &rig->server));
  OK(repgraph_client_new(rig->schema, &config, &rig->client));
  OK(repgraph_server_connect(rig->server, 0, 0, &rig->connection));
  RepgraphServerEvent login = server_hears(rig, REPGRAPH_SERVER_EVENT_KIND_LOGIN);
  EXPECT(says(login.data, "Ada"));
  OK(repgraph_server_accept(rig->server, login.connection));
  client_hears(rig, REPGRAPH_CLIENT_EVENT_KIND_CONNECTED);
}

static Rig join(void) {
  Rig rig = {0};
  OK(repgraph_schema_from_manifest(manifest, &rig.schema));
  OK(GameMover_layout(rig.schema, &rig.movers));
  OK(GameHero_layout(rig.schema, &rig.heroes));
  let_in(&rig);
  return rig;
}

static uint64_t spawn_hero(const Rig *rig, float x) {
  const GameHero hero = {.position = {x, 0, 0}, .name = text("Ada"), .charge = 1};
  uint64_t id = 0;
  OK(repgraph_server_spawn(rig->server, rig->heroes, &id, 0, &hero, 0, 1));
  return id;
}

static void leave(const Rig *rig) {
  const RepgraphHandle all[] = {rig->schema, rig->server, rig->client, rig->movers, rig->heroes};
  for (size_t at = 0; at < 5; at++) OK(repgraph_free(all[at]));
}
