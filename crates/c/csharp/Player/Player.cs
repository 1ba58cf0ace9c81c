// Joins the C server of examples/server, and prints the world at the end: Player ADDRESS FINGERPRINT NAME

using System;
using System.Globalization;
using System.Text;
using System.Threading;
using Game;
using Repgraph;

static class Player
{
    static int Main(string[] words)
    {
        var config = new ClientConfig
        {
            Server = words[0],
            Fingerprint = words[1],
            Login = Encoding.UTF8.GetBytes(words[2])
        };
        using (var schema = new Schema(Manifest.Json))
        using (var client = new Client(schema, config))
        {
            for (ulong own = 0; ; Thread.Sleep(16))
            {
                client.Receive();
                while (client.PollEvent(out var polled))
                {
                    if (polled.Kind == ClientEventKind.Disconnected)
                        throw new InvalidOperationException(polled.Message.ToString());
                    if (polled.Is<Walker>() && client.InfoOf(polled.Actor).IsPossessed) own = polled.Actor;
                    if (client.TryGet(out Over _)) return PrintWorld(client);
                }
                while (client.Info.NextInputTick != 0) client.SendInput(new Stick { X = 1 });
                var walker = own == 0 ? default(Walker) : client.Read<Walker>(own);
                if (walker.Position.X > 3 && walker.Waves == 0) client.Call(own, new Wave { Times = 4 });
                client.Transmit();
            }
        }
    }

    static int PrintWorld(Client client)
    {
        ulong[] ids = null;
        var walkers = new Walker[client.Actors<Walker>(ref ids)];
        client.Read(ids, walkers, walkers.Length);
        for (var at = 0; at < walkers.Length; at++)
        {
            var x = walkers[at].Position.X.ToString("F2", CultureInfo.InvariantCulture);
            Console.WriteLine($"walker {ids[at]} {walkers[at].Name} {x} {walkers[at].Waves}");
        }
        for (var at = client.Actors<Chest>(ref ids) - 1; at >= 0; at--)
            Console.WriteLine($"chest {ids[at]} {string.Join(" ", client.Read<Chest>(ids[at]).Coins.ToArray())}");
        return 0;
    }
}
