using System.Runtime.InteropServices;
using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

/// <summary>The life of a worker, as docs/worker-protocol.md has it.</summary>
internal static class Program
{
    private static void Main(string[] options)
    {
        var convention = options.Contains("--kubeless") ? Convention.Kubeless : Convention.Fission;
        var connection = Descriptors.Connect();
        // Process 1 of a namespace has no default action for a signal.
        using var termination = PosixSignalRegistration.Create(PosixSignal.SIGTERM, _ => Environment.Exit(0));
        MarkedOutput.Install(convention.IdHeader);
        if (options.Contains("--warm"))
        {
            Rehearsal.Run(convention);
        }
        connection.Send(new Frame(Kind.Ready));
        if (Load(connection, convention) is { } function)
        {
            new Server(connection, function, Descriptors.TakeTicket).Serve();
        }
        // Threads of the function's own would keep the process alive.
        Environment.Exit(0);
    }

    /// <summary>Answers LOAD. Returns null if it failed, or never came.</summary>
    public static RequestDelegate? Load(Connection connection, Convention convention)
    {
        if (connection.Receive() is not { Kind: Kind.Load } frame)
        {
            return null;
        }
        try
        {
            var order = LoadOrder.Parse(frame.Payload);
            if (order.Convention != convention.Name)
            {
                throw new LoadException($"this worker runs {convention.Name} functions, not {order.Convention}");
            }
            ProcessSettings.Apply(order);
            var function = convention.Load(order);
            connection.Send(new Frame(Kind.Loaded));
            return function;
        }
        catch (Exception error)
        {
            connection.Send(Frame.Failed(0, Failures.Describe(error)));
            return null;
        }
    }
}
