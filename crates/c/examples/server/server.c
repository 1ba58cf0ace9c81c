// A small server over QUIC: server MANIFEST PLAYERS
//
// Each player steers a walker until it waves. Once all have, the server prints the world, tells them that the game is
// over, and ends when they have left.
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "game.h"

enum { MAX_PLAYERS = 8, MAX_NAME = 16, TICK_NS = 33333333, TICKS_TO_SETTLE = 30 };

// The game's own struct. The library reads the id and the walker out of an array of these.
typedef struct {
  uint64_t connection, id;
  GameWalker walker;
  char name[MAX_NAME];
} Player;

static RepgraphHandle server, walkers, chests;
static Player players[MAX_PLAYERS];
static size_t joined, waved, left;
static uint64_t chest;
static uint16_t coins[MAX_PLAYERS];

static RepgraphStatus check(RepgraphStatus status) {
  if (status < 0) {
    fprintf(stderr, "error: %s\n", repgraph_error());
    exit(1);
  }
  return status;
}

static void start(const char *manifest_path) {
  static char json[1 << 16];
  FILE *file = fopen(manifest_path, "rb");
  if (!file) {
    perror(manifest_path);
    exit(1);
  }
  json[fread(json, 1, sizeof json - 1, file)] = 0;
  fclose(file);

  RepgraphHandle schema;
  RepgraphServerConfig config;
  REPGRAPH_INIT(config);
  config.listen = "127.0.0.1:0";
  check(repgraph_schema_from_manifest(json, &schema));
  check(repgraph_server_new(schema, &config, &server));
  check(GameWalker_layout(schema, &walkers));
  check(GameChest_layout(schema, &chests));
  check(repgraph_free(schema));

  const GameChest empty = {{NULL, 0}};
  check(repgraph_server_spawn(server, chests, &chest, 0, &empty, 0, 1));
  RepgraphServerInfo info;
  REPGRAPH_INIT(info);
  check(repgraph_server_info(server, &info));
  printf("%s %s\n", info.address, info.fingerprint);
  fflush(stdout);
}

static Player *player_of(uint64_t connection) {
  for (size_t at = 0; at < joined; at++)
    if (players[at].connection == connection) return &players[at];
  return NULL;
}

static void log_in(uint64_t connection, RepgraphSlice name) {
  if (joined == MAX_PLAYERS || name.length > MAX_NAME) {
    check(repgraph_server_refuse(server, connection, "the game is full, or the name is too long"));
    return;
  }
  Player *player = &players[joined];
  player->connection = connection;
  player->walker.name.data = memcpy(player->name, name.data, name.length);
  player->walker.name.length = name.length;
  if (repgraph_server_spawn(server, walkers, &player->id, 0, &player->walker, 0, 1) < 0) {
    check(repgraph_server_refuse(server, connection, repgraph_error()));
    return;
  }
  check(repgraph_server_accept(server, connection));
  check(repgraph_server_possess(server, connection, player->id));
  joined++;
}

static void take_events(void) {
  RepgraphServerEvent event;
  REPGRAPH_INIT(event);
  while (check(repgraph_server_poll_event(server, &event)) == REPGRAPH_STATUS_OK) {
    Player *player = player_of(event.connection);
    if (event.kind == REPGRAPH_SERVER_EVENT_KIND_LOGIN) {
      log_in(event.connection, event.data);
    } else if (event.kind == REPGRAPH_SERVER_EVENT_KIND_DISCONNECTED && player) {
      left++;
    } else if (event.kind == REPGRAPH_SERVER_EVENT_KIND_CALL && event.call == GameWave_CALL && player &&
               !player->walker.waves) {
      player->walker.waves = 1u + ((const GameWave *)event.data.data)->times;
      coins[waved++] = (uint16_t)(100 * player->walker.waves);
      const GameChest fuller = {{coins, waved}};
      check(repgraph_server_write(server, chests, &chest, 0, &fuller, 0, 1));
    }
  }
}

static void walk(void) {
  RepgraphInputInfo input;
  GameStick stick;
  REPGRAPH_INIT(input);
  while (check(repgraph_server_poll_input(server, &input, &stick, sizeof stick)) == REPGRAPH_STATUS_OK) {
    Player *player = player_of(input.connection);
    if (!player || player->walker.waves) continue;
    const float x = player->walker.position[0] + (stick.x > 0 ? 0.25f : stick.x < 0 ? -0.25f : 0);
    if (x > -50 && x < 50) player->walker.position[0] = x;
  }
  check(repgraph_server_write(server, walkers, &players[0].id, sizeof(Player), &players[0].walker, sizeof(Player), joined));
}

static void print_world(void) {
  for (const Player *player = players; player < players + joined; player++) {
    const GameWalker *it = &player->walker;
    printf("walker %" PRIu64 " %.*s %.2f %" PRIu32 "\n", player->id, (int)it->name.length, player->name,
           it->position[0], it->waves);
  }
  printf("chest %" PRIu64, chest);
  for (size_t at = 0; at < waved; at++) printf(" %d", coins[at]);
  printf("\n");
}

int main(int count, char **words) {
  const size_t wanted = count == 3 ? strtoul(words[2], NULL, 10) : 0;
  if (wanted < 1 || wanted > MAX_PLAYERS) {
    fprintf(stderr, "usage: server MANIFEST PLAYERS (1 to %d)\n", MAX_PLAYERS);
    return 2;
  }
  start(words[1]);
  for (int still = 0; left < wanted;) {
    const struct timespec pause = {0, TICK_NS};
    check(repgraph_server_receive(server));
    take_events();
    walk();
    if (waved >= wanted && ++still == TICKS_TO_SETTLE) {
      print_world();
      check(repgraph_server_broadcast(server, GameOver_CALL, NULL, 0));
    }
    check(repgraph_server_tick(server, 0));
    nanosleep(&pause, NULL);
  }
  check(repgraph_free(server));
  check(repgraph_free(walkers));
  check(repgraph_free(chests));
  return 0;
}
