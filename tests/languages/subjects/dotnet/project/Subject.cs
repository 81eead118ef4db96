using System.Text.Json;
using Fission.DotNet.Common;
using Microsoft.AspNetCore.Http;

namespace Subjects;

public class Subject
{
    public async Task<object> Execute(FissionContext context, ILogger logger)
    {
        var http = (FissionHttpContext)context;
        switch (http.Headers["Event-Type"])
        {
            case "echo":
                return context.Content;
            case "greet":
                return $"Grüße, {await context.ContentAsString()} ✓";
            case "json":
                var order = await context.ContentAs<Order>(new JsonSerializerOptions(JsonSerializerDefaults.Web));
                return new { order.Name, Sum = order.Numbers.Sum() };
            case "method":
                return http.Method;
            case "header":
                return new Note(http.Headers["X-Note"]);
            case "query":
                return context.Arguments["q"];
            case "path":
                return context.Parameters["Id"];
            case "status":
                return Results.Text("teapot", statusCode: 418);
            case "hang":
                await Task.Delay(TimeSpan.FromHours(1));
                return null;
            case "log":
                logger.LogInformation($"out {await context.ContentAsString()}");
                Console.Error.WriteLine($"err {await context.ContentAsString()}");
                return "logged";
            case "file":
                return File.OpenRead(await context.ContentAsString());
            case "variable":
                return Environment.GetEnvironmentVariable(await context.ContentAsString());
            case "sibling":
                return Sibling.Text;
            case "dependency":
                return Greeting.Text();
            default:
                throw new InvalidOperationException("thrown on purpose");
        }
    }

    private record Order(string Name, int[] Numbers);

    private record Note(string Text) : IResult
    {
        public Task ExecuteAsync(HttpContext http)
        {
            http.Response.Headers["X-Reply"] = Text;
            return http.Response.WriteAsync(Text);
        }
    }
}
