throw new Error('the fixtures are missing');
