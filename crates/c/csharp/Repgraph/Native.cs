// The functions of repgraph.h. A size_t is an IntPtr here, and a bool a byte.

using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Repgraph
{
    static unsafe class Native
    {
        const string Library = "repgraph_c";
        const CallingConvention Cdecl = CallingConvention.Cdecl;

        public delegate int Bulk(
            ulong owner, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);
        public delegate int Lister(ulong owner, int classIndex, IntPtr actors, IntPtr capacity, out IntPtr count);

        /// <summary>Throws for a failure, and gives false if there was nothing to poll.</summary>
        public static bool Check(int status) =>
            status >= 0 ? status == 0 : throw new RepgraphException((Status)status, String(repgraph_error()));

        public static void Free(ref ulong handle)
        {
            var freed = handle;
            handle = 0;
            if (freed != 0) Check(repgraph_free(freed));
        }

        public static byte Byte(bool value) => value ? (byte)1 : (byte)0;

        public static byte[] Utf8(string text) => text == null ? null : Encoding.UTF8.GetBytes(text + "\0");

        public static string String(IntPtr text)
        {
            var length = 0;
            while (((byte*)text)[length] != 0) length++;
            return Encoding.UTF8.GetString((byte*)text, length);
        }

        [DllImport(Library, CallingConvention = Cdecl)]
        static extern IntPtr repgraph_error();

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_actors(
            ulong client, int classIndex, IntPtr actors, IntPtr capacity, out IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_read(
            ulong client, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_sample(
            ulong client, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_read_old(ulong client, ulong layout, IntPtr oneStruct);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_sample_positions(
            ulong client, IntPtr actors, IntPtr actorStride, IntPtr positions, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_actor_info(ulong client, ulong actor, ActorInfo* info);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_set_user_data(ulong client, ulong actor, ulong userData);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_call(ulong client, ulong actor, uint call, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_send(ulong client, uint call, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_send_input(ulong client, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_poll_event(ulong client, IntPtr polled);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_new(ulong schema, NativeClientConfig* config, out ulong client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_receive(ulong client, ulong nowNs);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_transmit(ulong client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_handle_datagram(ulong client, IntPtr data, IntPtr length, ulong nowNs);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_poll_datagram(ulong client, ulong nowNs, Text* datagram);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_set_datagram_size(ulong client, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_abort(ulong client, byte[] reason);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_disconnect(ulong client, byte[] reason);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_set_level_loaded(ulong client, uint level, byte isLoaded);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_client_info(ulong client, ClientInfo* info);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_free(ulong handle);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_layout_new(
            ulong schema, byte[] className, IntPtr structSize, out ulong layout);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_layout_add(
            ulong layout, byte[] name, uint fieldType, IntPtr offset, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_schema_from_manifest(byte[] json, out ulong schema);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_schema_manifest(
            ulong schema, [Out] byte[] buffer, IntPtr capacity, out IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_schema_clone(ulong schema, out ulong clone);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_spawn(
            ulong server, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_write(
            ulong server, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_read(
            ulong server, ulong layout, IntPtr actors, IntPtr actorStride, IntPtr structs, IntPtr stride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_despawn(ulong server, IntPtr actors, IntPtr actorStride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_actors(
            ulong server, int classIndex, IntPtr actors, IntPtr capacity, out IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_call(ulong server, ulong actor, uint call, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_send(
            ulong server, ulong connection, uint call, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_broadcast(ulong server, uint call, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_poll_input(ulong server, InputInfo* info, IntPtr value, IntPtr size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_accept(ulong server, ulong connection);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_refuse(ulong server, ulong connection, byte[] reason);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_disconnect(ulong server, ulong connection, byte[] reason);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_budget(ulong server, ulong connection, uint budget);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_connect(
            ulong server, IntPtr datagramSize, ulong nowNs, out ulong connection);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_handle_datagram(
            ulong server, ulong connection, IntPtr data, IntPtr length, ulong nowNs);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_poll_datagram(ulong server, out ulong connection, Text* datagram);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_abort(ulong server, ulong connection, byte[] reason);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_poll_event(ulong server, IntPtr polled);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_new(ulong schema, NativeServerConfig* config, out ulong server);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_receive(ulong server);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_tick(ulong server, ulong nowNs);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_info(ulong server, ServerInfo* info);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_owner(ulong server, ulong actor, ulong connection);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_possess(ulong server, ulong connection, ulong actor);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_attach(ulong server, ulong actor, ulong parent);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_move_viewers(
            ulong server, IntPtr connections, IntPtr connectionStride, IntPtr positions, IntPtr positionStride,
                IntPtr directions, IntPtr directionStride, IntPtr count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_mark_teleport(ulong server, ulong actor);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_cull_distance(ulong server, ulong actor, float distance);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_always_relevant(ulong server, ulong actor, byte isAlways);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_hidden(ulong server, ulong actor, byte isHidden);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_space(ulong server, ulong actor, uint space);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_level(ulong server, ulong actor, long level);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_in_group(ulong server, ulong actor, ulong group, byte isIn);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_property_group(ulong server, ulong actor, ulong group, byte isSet);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_subscribed(
            ulong server, ulong connection, ulong group, byte isSubscribed);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_listed(ulong server, ulong connection, ulong actor, byte isListed);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_concealed(
            ulong server, ulong connection, ulong actor, byte isConcealed);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_priority(ulong server, ulong actor, float priority);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_frequency(ulong server, ulong actor, float hertz);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_dormancy(ulong server, ulong actor, uint dormancy);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_set_dormant_for(
            ulong server, ulong connection, ulong actor, byte isDormant);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_begin_play(ulong server);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_tear_off(ulong server, ulong actor);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_flush(ulong server, ulong actor);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_save(ulong server, byte[] path);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int repgraph_server_restore(ulong server, byte[] path, out IntPtr lost);
    }
}
