using System;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Threading.Tasks;
using Kubeless.Functions;
using Microsoft.AspNetCore.Http;

public class module
{
    public async Task<object> handler(Event call, Context context)
    {
        var request = (HttpRequest)call.Extensions.HttpRequest;
        var response = request.HttpContext.Response;
        switch (call.EventType)
        {
            case "echo":
                return request.ContentType == "application/octet-stream" ? request.Body : call.Data;
            case "greet":
                return $"Grüße, {call.Data} ✓";
            case "json":
                var order = (JsonElement)call.Data;
                var numbers = order.GetProperty("numbers").EnumerateArray();
                return new { Name = order.GetProperty("name"), Sum = numbers.Sum(number => number.GetInt32()) };
            case "method":
                return request.Method;
            case "header":
                response.Headers["X-Reply"] = request.Headers["X-Note"];
                return request.Headers["X-Note"].ToString();
            case "query":
                return request.Query["q"].ToString();
            case "path":
                return request.Path.Value.Split('/').Last();
            case "status":
                response.StatusCode = 418;
                return "teapot";
            case "hang":
                await Task.Delay(TimeSpan.FromHours(1));
                return null;
            case "log":
                Console.WriteLine($"out {call.Data}");
                Console.Error.WriteLine($"err {call.Data}");
                return "logged";
            case "file":
                return File.OpenRead((string)call.Data);
            case "variable":
                return Environment.GetEnvironmentVariable((string)call.Data);
            case "sibling":
                return Sibling.Text;
            case "dependency":
                return Greeting.Text();
            default:
                throw new InvalidOperationException("thrown on purpose");
        }
    }
}
