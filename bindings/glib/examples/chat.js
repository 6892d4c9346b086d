// Answers each line of standard input, and remembers the conversation. Usage: gjs -m chat.js FOLDER
import Cameo from 'gi://Cameo?version=1.0';
import Gio from 'gi://Gio';

Gio._promisify(Cameo.Generation.prototype, 'run_async');
const input = Gio.DataInputStream.new(new Gio.UnixInputStream({fd: 0})), output = new Gio.UnixOutputStream({fd: 1});
const generator = Cameo.Generator.new(ARGV[0], null), request = Cameo.Request.new(generator);
for (let line; (line = input.read_line_utf8(null)[0]) !== null; output.write('\n', null)) {
    request.add_message('user', line);
    const generation = generator.generate(request);
    generation.connect('token', (_, text) => text && output.write_all(text, null));
    request.add_message('assistant', await generation.run_async(null));
}
